#pragma once

#include <deque>
#include <list>
#include <map>

#include "client/mpi/standby/surviving_dpu.hpp"
#include "tests/unit/mpi/fake/scheduler.hpp"

namespace dpuo::fake {

// The DPU ports of all ranks, and the wires between the ranks. Moving the bytes, telling each rank
// and confirming are separate events, and so is each rank's learning of a failure.
class FakeDpus {
 public:
  // If they `survive`, each port is a SurvivingDpu around the fake one.
  FakeDpus(Scheduler& scheduler, int ranks, bool survive);
  ~FakeDpus();

  mpi::Dpu& port_of(int rank);
  void list_events(Events& events);
  // From now on nothing moves. What was moving is left half written.
  void fail();

  [[nodiscard]] bool has_failed() const { return has_failed_; }
  // Whether a daemon would keep a half for ever: it has no partner, and nobody has taken it back.
  [[nodiscard]] bool has_stray_half() const;
  size_t operations_moved = 0;
  size_t sends_replaced = 0;
  size_t frames_sent = 0;

 private:
  class Port;
  class FakeRun;
  struct Half {
    mpi::Work work;
    std::shared_ptr<char[]> copy;
    bool has_moved = false;
    std::optional<bool> inquiry;  // whether to withdraw
    mpi::Run::State state = mpi::Run::State::pending;
    mpi::Run::State confirmation = mpi::Run::State::pending;
    mpi::Run::Match match = mpi::Run::Match::unknown;
  };
  using Halves = std::map<int, std::shared_ptr<Half>>;  // by rank

  [[nodiscard]] bool is_whole(const Halves& halves) const;
  static void move(const Halves& halves, int rank);
  void list_events(Events& events, const OperationId& id, Halves& halves, int rank);

  Scheduler& scheduler_;
  std::vector<std::unique_ptr<Port>> ports_;
  std::map<OperationId, Halves> operations_;
  std::map<std::pair<int, int>, std::deque<Frame>> wires_;
  bool has_failed_ = false;
};

}  // namespace dpuo::fake
