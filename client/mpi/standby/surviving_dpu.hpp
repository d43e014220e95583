#pragma once

#include <list>
#include <mutex>

#include "client/mpi/standby/redo.hpp"

namespace dpuo::mpi {

// The DPU port under mode=prefer: its runs outlive the port inside it, which must confirm them.
//
// No run ends before all that need its input have their results. So at a failure every input that
// is still needed is intact, and Redo finishes those runs and all later ones. That happens in
// tend() and take(), which a thread of ours calls, so it needs no call of the program.
class SurvivingDpu final : public Dpu {
 public:
  // `on_takeover` is called once, with the cause.
  SurvivingDpu(Dpu& inner, Wires& wires, std::function<void(const std::string&)> on_takeover);

  // No operation may overwrite its own input.
  RunPtr start(const Work& work) override;
  client::Group make_group(std::vector<uint32_t> members, uint64_t tag) override {
    return inner_.make_group(std::move(members), tag);
  }
  void forget(const client::Group& group) override { inner_.forget(group); }
  void progress() override;
  void give_up(const std::string& cause) override;

  [[nodiscard]] const Error* failure() const override { return is_broken_ ? &*broken_ : nullptr; }
  [[nodiscard]] bool is_standing_in() const override { return inner_.failure() != nullptr; }
  // Redo needs memory that the CPU can reach.
  [[nodiscard]] Reach reach() const override { return {.direct = inner_.reach().direct}; }

  static constexpr std::chrono::milliseconds kTendingInterval{250};
  // Call it at that interval.
  void tend();
  // Another rank has found the DPUs lost. Call it before take() for any of its frames.
  void follow(const std::string& cause);
  void take(uint32_t from, const Frame& frame);
  // The wires have room again.
  void resume();

 private:
  class SurvivingRun;
  struct Entry {
    Redo::PartPtr part;
    RunPtr on_dpu;  // until it ends there, or the hosts take over
    std::list<std::shared_ptr<Entry>>::iterator place;
    bool by_hosts = false;
  };

  void look_at(Entry& entry);
  void take_over(const std::string& cause);
  [[nodiscard]] bool has_ended(const OperationId& id);

  Dpu& inner_;
  std::function<void(const std::string&)> on_takeover_;
  std::mutex mutex_;
  std::list<std::shared_ptr<Entry>> on_dpu_;
  std::deque<std::shared_ptr<Entry>> copied_;  // sends among them that nobody waits for
  Redo redo_;
  bool has_taken_over_ = false;
  std::optional<Error> broken_;
  std::atomic<bool> is_broken_ = false;
  // Hashes of the runs that have lately ended here. Other ranks may not have heard of those ends.
  std::vector<uint64_t> ended_;
  std::vector<uint64_t> ended_earlier_;
  uint64_t tendings_ = 0;
};

}  // namespace dpuo::mpi
