#pragma once

#include "client/mpi/core/stopwatch.hpp"
#include "client/mpi/report/observer.hpp"

namespace dpuo::mpi {

// Set for advise and report, from MPI_Init to MPI_Finalize.
inline Observer* observer = nullptr;

// One call of the program, while the stopwatch runs. The host MPI may call hooks from within it,
// and those do not count.
class TimedCall {
 public:
  explicit TimedCall(size_t function);
  ~TimedCall();
  TimedCall(const TimedCall&) = delete;
  TimedCall& operator=(const TimedCall&) = delete;

  // For the hooks. It concerns this thread's call if there is one.
  static void describe(const Traffic& traffic);

  // Stops the clock. Returns whether the observer should hear of it.
  bool end();

  Observer::Span span{};
  Traffic traffic;

 private:
  bool is_outermost_;
  bool is_described_ = false;
};

}  // namespace dpuo::mpi
