#include "client/mpi/report/timed_call.hpp"

#include <utility>

namespace dpuo::mpi {
namespace {

thread_local TimedCall* current = nullptr;
thread_local int depth = 0;

}  // namespace

TimedCall::TimedCall(size_t function) : is_outermost_(depth++ == 0) {
  if (!is_outermost_) return;
  current = this;
  span.begin = now_ns();
  Stopwatch::enter(span.begin);
  if (observer != nullptr) observer->enter(function, span.begin);
}

TimedCall::~TimedCall() {
  if (--depth != 0) return;
  current = nullptr;
  if (observer != nullptr) observer->leave();
  Stopwatch::discard_call();
}

void TimedCall::describe(const Traffic& traffic) {
  // The first stands, which in MPI_Sendrecv is the send.
  if (depth == 1 && !std::exchange(current->is_described_, true)) current->traffic = traffic;
}

bool TimedCall::end() {
  if (!is_outermost_) return false;
  span.end = now_ns();
  stopwatch.leave(span.end);
  if (observer == nullptr) return false;
  observer->leave();
  return true;
}

}  // namespace dpuo::mpi
