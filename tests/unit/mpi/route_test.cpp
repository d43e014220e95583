#include "client/policy/route.hpp"

#include <gtest/gtest.h>

namespace dpuo::policy {
namespace {

constexpr Rules kDefaults{.min_size = 65536};

TEST(Route, ACollectiveStaysForTheFirstReasonThatHolds) {
  EXPECT_EQ(route_collective(kDefaults, {Form::non_blocking, 2, true}), Route::dpu);
  EXPECT_EQ(route_collective(kDefaults, {Form::persistent, 2, true}), Route::dpu);
  EXPECT_EQ(route_collective(kDefaults, {Form::non_blocking, 1, true}), Route::single_rank);
  EXPECT_EQ(route_collective(kDefaults, {Form::blocking, 2, true}), Route::blocking);
  EXPECT_EQ(route_collective({.blocking = true}, {Form::blocking, 2, true}), Route::dpu);
  EXPECT_EQ(route_collective(kDefaults, {Form::non_blocking, 2, false}), Route::small);
  EXPECT_EQ(route_collective(kDefaults, {Form::non_blocking, 2, true, false}), Route::operation);
  EXPECT_EQ(route_collective(kDefaults, {Form::non_blocking, 2, true, true, false}),
            Route::datatype);
}

TEST(Route, OnlyLargeStandardSendsToOtherHostsGoToTheDpu) {
  EXPECT_EQ(route_send(kDefaults, SendMode::standard, 65536, true), Route::dpu);
  EXPECT_EQ(route_send(kDefaults, SendMode::standard, 65535, true), Route::small);
  EXPECT_EQ(route_send(kDefaults, SendMode::standard, 65536, false), Route::same_node);
  for (const SendMode mode : {SendMode::synchronous, SendMode::buffered, SendMode::ready}) {
    EXPECT_EQ(route_send(kDefaults, mode, 65536, true), Route::send_mode);
  }
  EXPECT_EQ(route_send({.min_size = 1}, SendMode::standard, 207, true), Route::small);
  EXPECT_EQ(route_send({.min_size = 1}, SendMode::standard, 208, true), Route::dpu);
}

TEST(Route, OneNodeStaysOnTheHostUnlessToldOtherwise) {
  const CollectiveFacts facts{.size = 2, .has_large_block = true, .is_one_host = true};
  EXPECT_EQ(route_collective({.adapts = true}, facts), Route::one_node);
  EXPECT_EQ(route_collective({.adapts = false}, facts), Route::dpu);
}

TEST(Route, FloatsKeepTheHostsBitsUnlessTheJobAsksAndTheProfileOrTheJobSaysSo) {
  CollectiveFacts facts{.size = 2, .has_large_block = true, .reduces_floats = true};
  EXPECT_EQ(route_collective({.adapts = true}, facts), Route::floats);
  EXPECT_EQ(route_collective({.adapts = false}, facts), Route::dpu);
  facts.profile_favours_dpu = true;
  EXPECT_EQ(route_collective({.adapts = true}, facts), Route::dpu);
  EXPECT_EQ(route_collective({.adapts = true, .asked = false}, facts), Route::floats);
  EXPECT_EQ(route_collective({.adapts = false, .asked = false}, facts), Route::floats);
}

TEST(Route, AllToAllBlocksCountTogetherUnlessMinSizeIsGiven) {
  const auto large = [](const Rules& rules, Kind kind, uint64_t bytes, uint64_t together) {
    return is_large(rules, traits_of(kind), bytes, [=] { return together; });
  };
  for (const Kind kind : {Kind::alltoall, Kind::alltoallv, Kind::alltoallw}) {
    EXPECT_TRUE(large(kDefaults, kind, 4096, 16));
    EXPECT_FALSE(large(kDefaults, kind, 4095, 16));
    EXPECT_FALSE(large(kDefaults, kind, kSmallestSharedBlock - 1, 1 << 20));
    EXPECT_FALSE(large({65536, true}, kind, 65535, 16));
  }
  EXPECT_FALSE(large(kDefaults, Kind::allgather, 4096, 16));
  EXPECT_FALSE(large(kDefaults, Kind::neighbor_alltoall, 4096, 16));
}

TEST(Route, BothRanksOfAPairCountTheSameBlocks) {
  const Placement uneven({4, 2, 4, 0, 2, 4});
  EXPECT_EQ(uneven.most_blocks(), 6U);
  EXPECT_EQ(uneven.blocks_between(0, 1), 6U);
  EXPECT_EQ(uneven.blocks_between(1, 0), 6U);
  EXPECT_EQ(uneven.blocks_between(3, 4), 2U);
  EXPECT_EQ(uneven.blocks_between(0, 2), 1U);
  EXPECT_EQ(Placement({0, 0, 0}).most_blocks(), 1U);
  EXPECT_EQ(Placement({3, 3}).most_blocks(), 1U);
}

}  // namespace
}  // namespace dpuo::policy
