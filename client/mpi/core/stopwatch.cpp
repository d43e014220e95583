#include "client/mpi/core/stopwatch.hpp"

#include <utility>

#include "common/sys/deadline.hpp"

namespace dpuo::mpi {
namespace {

thread_local uint64_t call_began = 0;  // 0 unless a call counts

}  // namespace

uint64_t now_ns() {
  return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

void Stopwatch::enter(uint64_t now) {
  call_began = now;
}

void Stopwatch::leave(uint64_t now) {
  if (call_began != 0) lost_ns_ += now - std::exchange(call_began, 0);
}

void Stopwatch::discard_call() {
  call_began = 0;
}

uint64_t Stopwatch::read(uint64_t now) const {
  return lost_ns_ + (call_began != 0 ? now - call_began : 0);
}

Sample::Sample(std::shared_ptr<const void> owner, policy::Series& series,
               const policy::SeriesKey& key, uint64_t bytes)
    : owner_(std::move(owner)),
      series_(series),
      on_dpu_(series.on_dpu()),
      scale_(key.least_bytes == 0
                 ? 1
                 : static_cast<double>(key.least_bytes) / static_cast<double>(bytes)) {
  stopwatch.add_user();
}

void Sample::posted() {
  posted_ = now_ns();
  reading_ = stopwatch.read(posted_);
}

void Sample::end() {
  const uint64_t now = now_ns();
  // The losses of several threads can add up to more than has passed.
  const uint64_t pending = posted_ != 0 ? now - posted_ : 0;
  const uint64_t window = pending - std::min(pending, stopwatch.read(now) - reading_);
  const auto scaled = [this](uint64_t time) {
    return static_cast<uint64_t>(static_cast<double>(time) * scale_);
  };
  series_.add(on_dpu_, scaled(now - began_ - window), scaled(window));
}

}  // namespace dpuo::mpi
