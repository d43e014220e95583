#include "common/sys/spin.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace dpuo {
namespace {

using namespace std::chrono_literals;

// Reports a yield that ends at `now`, and moves `now` on to when spinning pays again.
int64_t pause_after(Spin& spin, Clock::duration yield, Clock::time_point& now) {
  spin.note_yield(now - yield, now);
  int64_t milliseconds = 0;
  for (; !spin.pays(now, now); now += 1ms) ++milliseconds;
  return milliseconds;
}

TEST(Spin, PausesLongerWhileLongYieldsRecurAndThenStartsOver) {
  Spin spin(100us, 1ms);
  Clock::time_point now{1h};
  EXPECT_EQ(pause_after(spin, 900us, now), 0);
  std::vector<int64_t> pauses(7);
  for (int64_t& pause : pauses) {
    now += 50ms;
    pause = pause_after(spin, 3ms, now);
  }
  EXPECT_EQ(pauses, (std::vector<int64_t>{4, 8, 16, 32, 64, 100, 100}));
  now += 200ms;
  EXPECT_EQ(pause_after(spin, 3ms, now), 4);
}

TEST(Spin, GoesOnAfterAYieldWithinItsOwnLimit) {
  Spin spin(100us, 2500us);
  Clock::time_point now{1h};
  EXPECT_EQ(pause_after(spin, 2ms, now), 0);
  EXPECT_EQ(pause_after(spin, 3ms, now), 4);
}

}  // namespace
}  // namespace dpuo
