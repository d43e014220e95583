#include <gtest/gtest.h>

#include <algorithm>
#include <list>
#include <numeric>

#include "tests/unit/daemon/simulator.hpp"

namespace dpuo::test {
namespace {

// It can set 16 buffers aside for late ranks.
constexpr size_t kRoomyPool = kMinPoolBytes + 32 * kBufferBytes;

// One to `most` ranks on each node, in no order.
std::vector<uint32_t> uneven(uint32_t nodes, uint32_t most, std::mt19937_64& random) {
  std::vector<uint32_t> node_of;
  for (uint32_t node = 0; node < nodes; ++node) {
    node_of.insert(node_of.end(), 1 + random() % most, node);
  }
  std::shuffle(node_of.begin(), node_of.end(), random);
  return node_of;
}

std::vector<uint32_t> even(uint32_t nodes, uint32_t each) {
  std::vector<uint32_t> node_of(size_t{nodes} * each);
  for (uint32_t rank = 0; rank < node_of.size(); ++rank) node_of[rank] = rank / each;
  return node_of;
}

// Ranks post in a random order, with some progress in between.
void run_all(Simulator& simulator, Scenario& scenario, std::mt19937_64& random) {
  std::vector<uint32_t> order(scenario.ranks.size());
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), random);
  for (const uint32_t rank : order) {
    simulator.post(scenario, rank);
    simulator.run(random() % 2 == 0 ? random() % 100 : 0);
  }
  simulator.run();
  for (const uint32_t rank : order) {
    ASSERT_TRUE(simulator.completed(scenario, rank) && scenario.is_right(rank))
        << "rank " << rank << " in " << scenario.text();
  }
  ASSERT_TRUE(simulator.clean()) << scenario.text();
}

class EveryCollective : public testing::TestWithParam<Kind> {};

TEST_P(EveryCollective, IsRightOnOneTo64UnevenNodes) {
  std::mt19937_64 random(1);
  for (uint32_t nodes = 1; nodes <= 64; ++nodes) {
    const auto node_of = uneven(nodes, nodes <= 16 ? 4 : 2, random);
    Simulator simulator(node_of, random());
    // Enough for allreduce to make several segments.
    const uint64_t bytes = GetParam() == Kind::allreduce ? 4 * (random() % 60000 + 1) : 52;
    Scenario scenario(GetParam(), node_of.size(), bytes, nodes % 2 == 0, random());
    ASSERT_NO_FATAL_FAILURE(run_all(simulator, scenario, random)) << nodes << " nodes";
  }
}

TEST_P(EveryCollective, IsRightWithManyChunks) {
  std::mt19937_64 random(2);
  for (const uint32_t nodes : {1, 2, 3, 5}) {
    const auto node_of = uneven(nodes, 3, random);
    Simulator simulator(node_of, random());
    for (const bool in_place : {false, true}) {
      Scenario scenario(GetParam(), node_of.size(), nodes == 2 ? 2500004 : 300004, in_place,
                        random());
      ASSERT_NO_FATAL_FAILURE(run_all(simulator, scenario, random)) << nodes << " nodes";
    }
  }
}

TEST_P(EveryCollective, IsRightWhenDataComesBeforeItsRank) {
  std::mt19937_64 random(12);
  for (int round = 0; round < 60; ++round) {
    const auto node_of = uneven(1 + round % 4, 3, random);
    Simulator simulator(node_of, random(), kRoomyPool);
    simulator.exports = round % 3 == 0;
    Scenario scenario(GetParam(), node_of.size(),
                      4 * (random() % (round < 50 ? 12000 : 150000) + 1), round % 8 < 4, random());
    ASSERT_NO_FATAL_FAILURE(run_all(simulator, scenario, random));
  }
}

TEST_P(EveryCollective, IsRightWhenChunksSkipTheStaging) {
  std::mt19937_64 random(13);
  uint64_t unstaged = 0;
  for (const uint32_t nodes : {2, 3, 5}) {
    const auto node_of = uneven(nodes, nodes == 3 ? 1 : 3, random);
    Simulator simulator(node_of, random());
    simulator.exports = true;
    for (const bool in_place : {false, true}) {
      Scenario scenario(GetParam(), node_of.size(), 400004, in_place, random());
      ASSERT_NO_FATAL_FAILURE(run_all(simulator, scenario, random)) << nodes << " nodes";
    }
    unstaged += simulator.unstaged_bytes;
  }
  EXPECT_GT(unstaged, 0U);
}

INSTANTIATE_TEST_SUITE_P(Schedule, EveryCollective, testing::ValuesIn(all_kinds()),
                         [](const auto& test) { return name_of(test.param); });

TEST(Schedule, LargeGroupsOpenTheirFlowsAFewAtATime) {
  std::mt19937_64 random(12);
  constexpr uint32_t kSize = kMaxOpenFlows + 14;
  for (const Kind kind : {Kind::alltoall, Kind::alltoallv, Kind::gather, Kind::scatter}) {
    Simulator simulator(even(kSize / 27, 27), random());
    Scenario scenario(kind, kSize, 4, kind == Kind::alltoallv, random());
    run_all(simulator, scenario, random);
  }
  Simulator simulator(even(kSize, 1), random());
  Scenario scenario(Kind::alltoall, kSize, 4, false, random());
  simulator.post(scenario, 0);
  EXPECT_LE(simulator.peers[0].size(), kMaxOpenFlows);
}

TEST(Schedule, ALongFlowNeedsFewOffersAndGrants) {
  std::mt19937_64 random(14);
  Simulator simulator(even(2, 1), random());
  Scenario scenario(Kind::bcast, 2, 16 << 20, false, random());
  run_all(simulator, scenario, random);
  EXPECT_EQ(simulator.chunks, 128U);
  EXPECT_EQ(simulator.offers_and_grants, 1U + 22U);
}

TEST(Schedule, AnAlltoallOfManyRanksSendsItsBlocksWhole) {
  std::mt19937_64 random(14);
  Simulator simulator(even(2, 8), random(), kRoomyPool);
  Scenario scenario(Kind::alltoall, 16, 100000, false, random());
  run_all(simulator, scenario, random);
  EXPECT_EQ(simulator.chunks, 2U * 8 * 8);
}

TEST(Schedule, LongChainsFitTheSmallestPool) {
  std::mt19937_64 random(3);
  for (const Kind kind : {Kind::bcast, Kind::reduce}) {
    Simulator simulator(even(kMaxLevel + 1, 2), random());
    Scenario scenario(kind, 2 * (kMaxLevel + 1), 2 << 20, false, random());
    run_all(simulator, scenario, random);
    for (const auto& peers : simulator.peers) EXPECT_LE(peers.size(), 2U) << scenario.text();
  }
}

class AnyPool : public testing::TestWithParam<size_t> {};

INSTANTIATE_TEST_SUITE_P(Schedule, AnyPool, testing::Values(kMinPoolBytes, kRoomyPool));

TEST_P(AnyPool, ServesHundredsOfOperationsInDifferentOrders) {
  std::mt19937_64 random(4);
  const auto node_of = uneven(7, 3, random);
  Simulator simulator(node_of, random(), GetParam());
  std::list<Scenario> scenarios;
  std::vector<std::pair<Scenario*, uint32_t>> posts;
  for (size_t i = 0; i < 400; ++i) {
    scenarios.emplace_back(all_kinds()[i % 10], node_of.size(), i < 20 ? 70000 : 64, i % 20 < 10,
                           random());
    for (uint32_t rank = 0; rank < node_of.size(); ++rank) {
      posts.emplace_back(&scenarios.back(), rank);
    }
  }
  std::shuffle(posts.begin(), posts.end(), random);
  for (const auto& post : posts) simulator.post(*post.first, post.second);
  simulator.run();
  for (const auto& post : posts) {
    ASSERT_TRUE(simulator.completed(*post.first, post.second)) << post.first->text();
  }
  EXPECT_TRUE(simulator.clean());
}

TEST_P(AnyPool, IsNotUsedUpByOperationsThatARankHasNotPosted) {
  std::mt19937_64 random(5);
  Simulator simulator(even(4, 2), random(), GetParam());
  std::list<Scenario> stuck;
  for (size_t i = 0; i < 500; ++i) {
    stuck.emplace_back(all_kinds()[i % 10], 8, 64, i % 20 < 10, random());
    for (uint32_t rank = 0; rank < 8; ++rank) {
      if (rank != i % 7) simulator.post(stuck.back(), rank);
    }
  }
  simulator.run();
  Scenario last(Kind::allreduce, 8, 1 << 20, false, random());
  for (uint32_t rank = 0; rank < 8; ++rank) simulator.post(last, rank);
  simulator.run();
  for (uint32_t rank = 0; rank < 8; ++rank) EXPECT_TRUE(simulator.completed(last, rank));
}

TEST(Schedule, ALateRankDelaysOnlyItsOwnBlocks) {
  constexpr uint32_t kLate = 3;
  for (const Kind kind : {Kind::alltoall, Kind::allgather}) {
    Simulator simulator(even(3, 2), 6);
    Scenario scenario(kind, 6, 200000, false, 6);
    for (const uint32_t rank : {0, 1, 2, 4, 5}) simulator.post(scenario, rank);
    simulator.run();
    for (const uint32_t to : {0, 1, 2, 4, 5}) {
      const Scenario::Rank& rank = scenario.ranks[to];
      for (uint32_t from = 0; from < 6; ++from) {
        const Extent block = rank.recv_blocks[from];
        const char* got = rank.recv.data() + block.offset;
        EXPECT_EQ(std::equal(got, got + block.bytes, rank.expected.data() + block.offset),
                  from != kLate);
      }
    }
  }
}

TEST(Schedule, ABroadcastPassesThroughANodeWithALateRank) {
  Simulator simulator(even(3, 2), 7);
  Scenario scenario(Kind::bcast, 6, 2 << 20, false, 0);
  for (const uint32_t rank : {0, 1, 2, 4, 5}) simulator.post(scenario, rank);
  simulator.run();
  for (const uint32_t rank : {0, 1, 4, 5}) EXPECT_TRUE(simulator.completed(scenario, rank));
  EXPECT_TRUE(scenario.is_right(2));
  simulator.post(scenario, 3);
  simulator.run();
  EXPECT_TRUE(simulator.completed(scenario, 2) && simulator.completed(scenario, 3));
  EXPECT_EQ(simulator.network_bytes, 2 * scenario.bytes);
}

TEST(Schedule, NoRankOfABroadcastWaitsForALateNeighbour) {
  Simulator simulator(even(3, 2), 7, kRoomyPool);
  Scenario scenario(Kind::bcast, 6, 2 << 20, false, 0);
  for (const uint32_t rank : {0, 2, 4}) simulator.post(scenario, rank);
  simulator.run();
  for (const uint32_t rank : {0, 2, 4}) {
    EXPECT_TRUE(simulator.completed(scenario, rank));
    std::ranges::fill(scenario.ranks[rank].recv, 0);  // its program has moved on
  }
  for (const uint32_t rank : {1, 3, 5}) simulator.post(scenario, rank);
  simulator.run();
  for (const uint32_t rank : {1, 3, 5}) EXPECT_TRUE(simulator.completed(scenario, rank));
  EXPECT_EQ(simulator.network_bytes, 2 * scenario.bytes);
  EXPECT_TRUE(simulator.clean());
}

TEST(Schedule, ARankThatMissesABroadcastIsRemindedOfIt) {
  Simulator simulator(even(1, 3), 7, kRoomyPool);
  Scenario scenario(Kind::bcast, 3, 1000, false, 0);
  const auto reminded = [&] {
    simulator.run();
    std::vector<uint32_t> ranks;
    for (int tick = 0; tick < 8; ++tick) {
      for (const auto& entry : simulator.executor_of(0).find_overdue())
        ranks.push_back(entry.first);
    }
    return ranks;
  };
  simulator.post(scenario, 1);
  EXPECT_TRUE(reminded().empty()) << "a rank that still waits asks for itself";
  simulator.post(scenario, 0);
  EXPECT_EQ(reminded(), std::vector<uint32_t>{2});
  simulator.post(scenario, 2);
  EXPECT_TRUE(reminded().empty());
}

TEST(Schedule, ALateRanksBlocksCrossTheNetworkBeforeItPosts) {
  Simulator simulator(even(2, 1), 7, kRoomyPool);
  Scenario scenario(Kind::alltoall, 2, 1 << 20, false, 0);
  simulator.post(scenario, 0);
  simulator.run();
  EXPECT_EQ(simulator.network_bytes, scenario.bytes);
  simulator.post(scenario, 1);
  simulator.run();
  EXPECT_TRUE(simulator.completed(scenario, 0) && simulator.completed(scenario, 1));
  EXPECT_EQ(simulator.network_bytes, 2 * scenario.bytes);
}

TEST(Schedule, AllProcessesShareAnAllreduceEvenly) {
  std::mt19937_64 random(9);
  Simulator simulator(even(8, 2), random());
  Scenario scenario(Kind::allreduce, 16, 1 << 20, false, random());
  run_all(simulator, scenario, random);
  for (uint32_t process = 0; process < 8; ++process) {
    EXPECT_EQ(simulator.bytes_received[process], simulator.network_bytes / 8);
  }
}

TEST(Schedule, DataCrossesTheNetworkOncePerNode) {
  std::mt19937_64 random(8);
  for (const uint64_t nodes : {4, 20}) {
    const uint64_t size = 3 * nodes;
    const std::map<Kind, uint64_t> blocks{{Kind::bcast, nodes - 1},
                                          {Kind::reduce, nodes - 1},
                                          {Kind::allreduce, 2 * (nodes - 1)},
                                          {Kind::allgather, size * (nodes - 1)},
                                          {Kind::reduce_scatter_block, size * (nodes - 1)}};
    for (const auto& entry : blocks) {
      Simulator simulator(even(nodes, 3), random());
      Scenario scenario(entry.first, size, 1000, false, random());
      run_all(simulator, scenario, random);
      EXPECT_EQ(simulator.network_bytes, entry.second * 1000) << scenario.text();
    }
  }
}

TEST(Schedule, SharedDataCrossesADpusLinkOnceHoweverManyProcessesItHas) {
  std::mt19937_64 random(13);
  for (const uint64_t dpus : {1, 2, 5, 18}) {
    for (const Kind kind : {Kind::bcast, Kind::allgather}) {
      const std::vector<uint32_t> dpu_of = uneven(dpus, 4, random);
      const auto node_of = uneven(dpu_of.size(), 2, random);
      Simulator simulator(node_of, random(), kRoomyPool, dpu_of);
      const uint64_t bytes = kind == Kind::bcast ? 300000 : 1000;
      Scenario scenario(kind, node_of.size(), bytes, false, random());
      run_all(simulator, scenario, random);
      const uint64_t blocks = kind == Kind::bcast ? 1 : node_of.size();
      EXPECT_EQ(simulator.network_bytes, blocks * bytes * (dpus - 1)) << scenario.text();
    }
  }
}

TEST(Schedule, TreesAndRingsNeedFewPeers) {
  std::mt19937_64 random(9);
  const std::map<Kind, size_t> limits{
      {Kind::allgather, 2}, {Kind::bcast, 3}, {Kind::reduce_scatter_block, 24}};
  for (const auto& entry : limits) {
    Simulator simulator(even(64, 1), random());
    Scenario scenario(entry.first, 64, 8, false, random());
    run_all(simulator, scenario, random);
    for (const auto& peers : simulator.peers) EXPECT_LE(peers.size(), entry.second);
  }
}

TEST(Schedule, RanksThatDisagreeAreRefused) {
  for (const uint32_t nodes : {1, 2}) {
    Simulator simulator(even(nodes, 2 / nodes), 10);
    Scenario scenario(Kind::alltoall, 2, 64, false, 0);
    const auto disagree = [&] {
      simulator.post(scenario, 0);
      scenario.bytes = 32;
      simulator.post(scenario, 1);
      simulator.run();
    };
    EXPECT_THROW(disagree(), Error);
  }
}

TEST(Schedule, ABlockOutsideItsBufferIsRefused) {
  Simulator simulator(even(2, 1), 11);
  Scenario scenario(Kind::alltoall, 2, 64, false, 0);
  scenario.ranks[0].recv.pop_back();
  EXPECT_THROW(simulator.post(scenario, 0), Error);
}

}  // namespace
}  // namespace dpuo::test
