#pragma once

#include "client/mpi/report/observer.hpp"
#include "client/mpi/report/stopwatch.hpp"

namespace dpuo::mpi {

// Set for advise and report, from MPI_Init to MPI_Finalize.
inline Observer* observer = nullptr;

// One call of the program, while the stopwatch runs. The host MPI may call hooks from within it,
// and those do not count.
class TimedCall {
 public:
  TimedCall();
  ~TimedCall();
  TimedCall(const TimedCall&) = delete;
  TimedCall& operator=(const TimedCall&) = delete;

  // These two are for the hooks, and concern this thread's call if there is one.
  static void describe(const Traffic& traffic);
  // Its time says nothing of any route: it is a barrier, or a blocking collective of the host's.
  static void mark_as_bystander();

  // Stops the clock. Returns whether the observer should hear of it.
  bool end();

  Observer::Span span{};
  Traffic traffic;

 private:
  bool is_outermost_;
  bool is_described_ = false;
  bool is_bystander_ = false;
};

}  // namespace dpuo::mpi
