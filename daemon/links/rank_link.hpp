#pragma once

#include <unordered_map>

#include "daemon/memory/rank_memory.hpp"
#include "daemon/memory/unstaged_probe.hpp"

namespace dpuo::daemon {

// The daemon's side of one local rank.
class RankLink final : public Link {
 public:
  // Moves from `socket` only if it succeeds.
  RankLink(Session& session, uint32_t rank, Fd& socket, const std::string& worker_address);

  void disconnect() override;
  [[nodiscard]] std::string name() const override;
  void take_reply(const MemoryHeader& header, const ucx::Arrival& arrival);
  void take_unstaged_probe(const ucx::Arrival& arrival);
  // After disconnect(), once the worker is drained.
  void end_probes() { unstaged_probe_.reset(); }
  void count_notification() { ++counters_.notifications; }

 private:
  struct Prepared;
  class Buffers;
  struct Membership {
    std::shared_ptr<const Layout> layout;
    uint32_t rank = 0;
  };
  struct Run {
    Start start;
    std::shared_ptr<const Prepared> prepared;
  };

  void on_socket(const Frame& frame) override;
  void on_channel(const Frame& frame) override;
  void on_served() override;
  void on_tick() override;
  [[nodiscard]] std::vector<ucx::Endpoint*> endpoints() const override;
  void open_memory(const OpenMemory& request);
  void probe_unstaged(const Window& window);
  void define_group(DefineGroup group);
  void prepare(Prepare message);
  void start(const Start& message);
  void run(const Run& run);
  void ended(const Completed& completed);
  void answer(const Inquiry& inquiry);

  uint32_t rank_;
  std::vector<std::unique_ptr<RankMemory>> memory_;  // the last is in use
  bool probing_ = false;
  // Until a probe is given up. Unlike a deadline, these do not pass while the daemon is held up.
  uint32_t probe_ticks_left_ = 0;
  std::optional<UnstagedProbe> unstaged_probe_;
  std::unordered_map<uint64_t, Membership> groups_;
  std::unordered_map<uint64_t, std::shared_ptr<const Prepared>> prepared_;
  std::unordered_map<uint64_t, Run> followers_;  // by Start::after
  std::vector<Run> due_;
  uint32_t pending_ = 0;
  RankCounters counters_;
};

}  // namespace dpuo::daemon
