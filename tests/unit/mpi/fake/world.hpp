#pragma once

#include <string>

#include "client/mpi/hooks/hooks.hpp"
#include "tests/unit/mpi/fake/fake_dpus.hpp"
#include "tests/unit/mpi/fake/fake_mpi.hpp"

namespace dpuo::fake {

// The interposer's hooks, in the places of the MPI's functions.
const mpi::Host& hooked();

// Ranks on hosts of their own, each with the real interposer between its program and fake ports.
class World {
 public:
  static constexpr int kMinSize = policy::kSmallestMessage;
  enum class Dpus : uint8_t { required, preferred, fail_at_any_step };

  World(Order& order, int ranks, Dpus dpus);
  ~World();
  World(const World&) = delete;
  World& operator=(const World&) = delete;

  // Runs program(rank) on all ranks. Returns what went wrong, or nothing.
  std::string run(const std::function<void(int)>& program);

  // For the programs.
  [[nodiscard]] int size() const { return static_cast<int>(ranks_.size()); }
  [[nodiscard]] MPI_Comm comm() const {
    return FakeMpi::handle_of(FakeMpi::kProgram, scheduler.current());
  }
  // One that has no hook. The host MPI goes on matching meanwhile.
  void barrier();

  Scheduler scheduler;
  FakeMpi host;
  std::optional<FakeDpus> dpus;
  // The chance to fail comes after this many events.
  int events_before_failure = 0;

 private:
  Dpus kind_;
  std::vector<std::unique_ptr<mpi::Interposer>> ranks_;
  int arrivals_ = 0;
};

}  // namespace dpuo::fake
