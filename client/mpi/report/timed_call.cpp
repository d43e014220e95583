#include "client/mpi/report/timed_call.hpp"

#include "common/sys/deadline.hpp"

namespace dpuo::mpi {
namespace {

thread_local TimedCall* current = nullptr;
thread_local int depth = 0;

uint64_t now_ns() {
  return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

}  // namespace

TimedCall::TimedCall() : is_outermost_(depth++ == 0) {
  if (!is_outermost_) return;
  current = this;
  span.begin = now_ns();
}

TimedCall::~TimedCall() {
  if (--depth == 0) current = nullptr;
}

void TimedCall::describe(const Traffic& traffic) {
  // The first stands, which in MPI_Sendrecv is the send.
  if (depth == 1 && !std::exchange(current->is_described_, true)) current->traffic = traffic;
}

void TimedCall::mark_as_bystander() {
  if (stopwatch.runs() && depth == 1) current->is_bystander_ = true;
}

bool TimedCall::end() {
  if (!is_outermost_) return false;
  span.end = now_ns();
  if (!is_bystander_) stopwatch.add(span.end - span.begin);
  return observer != nullptr;
}

}  // namespace dpuo::mpi
