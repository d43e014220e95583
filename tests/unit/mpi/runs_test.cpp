#include "client/mpi/buffers/runs.hpp"

#include <gtest/gtest.h>

namespace dpuo::mpi {
namespace {

TEST(Runs, RepeatInAsFewBlocksAsTheyCan) {
  const Runs row{{0, 8, 100}};
  EXPECT_EQ(repeat(row, 3, 100), (Runs{{0, 8, 300}}));
  const Runs plane = repeat(row, 3, 150).value();
  EXPECT_EQ(plane, (Runs{{0, 8, 100, 150, 3}}));
  EXPECT_EQ(repeat(plane, 2, 450), (Runs{{0, 8, 100, 150, 6}}));
  EXPECT_EQ(repeat(plane, 2, 1000), (Runs{{0, 8, 100, 150, 3}, {0, 1008, 100, 150, 3}}));
  EXPECT_EQ(repeat(plane, 0, 1000), Runs{});
  EXPECT_EQ(repeat(row, 2, -200), std::nullopt);
  EXPECT_EQ(repeat(plane, kMaxBlocksOfRuns + 1, 1000), std::nullopt);
}

}  // namespace
}  // namespace dpuo::mpi
