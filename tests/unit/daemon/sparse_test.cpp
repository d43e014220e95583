// Operations whose blocks are sparse, strided or uneven.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "tests/unit/daemon/simulator.hpp"

namespace dpuo::test {
namespace {

struct Strided {
  // Appends a block that holds `data` in runs of `run` bytes, with gaps.
  void add(uint32_t peer, const std::vector<char>& data, uint64_t run) {
    blocks.push_back({peer, static_cast<int64_t>(memory.size()), run, run + 3, data.size() / run});
    for (size_t at = 0; at < data.size(); at += run) {
      memory.insert(memory.end(), &data[at], &data[at] + run);
      memory.insert(memory.end(), 3, '-');
    }
  }
  std::vector<Block> blocks;
  std::vector<char> memory;
};

TEST(Sparse, RandomGraphsWithRepeatedEdgesAndStridesAreRight) {
  std::mt19937_64 random(1);
  const std::vector<uint32_t> node_of{0, 1, 0, 2, 1, 1};
  Simulator simulator(node_of, 1);
  for (uint64_t round = 0; round < 30; ++round) {
    std::vector<Strided> from(node_of.size());
    std::vector<Strided> to(node_of.size());
    std::vector<Strided> expected(node_of.size());
    for (uint64_t edges = 1 + random() % 20; edges > 0; --edges) {
      const uint32_t sender = random() % node_of.size();
      const uint32_t receiver = random() % node_of.size();
      std::vector<char> data(6000 * (1 + random() % 40));
      std::iota(data.begin(), data.end(), static_cast<char>(random()));
      const uint64_t run = random() % 2 == 0 ? 3000 : data.size();
      from[sender].add(receiver, data, 2000);
      to[receiver].add(sender, std::vector<char>(data.size()), run);
      expected[receiver].add(sender, data, run);
    }
    std::vector<std::shared_ptr<Simulator::Outcome>> outcomes;
    for (uint32_t rank = 0; rank < node_of.size(); ++rank) {
      if (from[rank].blocks.empty() && to[rank].blocks.empty()) continue;
      const Operation operation{Kind::neighbor_alltoallw, BlockList(from[rank].blocks),
                                BlockList(to[rank].blocks)};
      outcomes.push_back(
          simulator.post({1, round}, rank, operation, from[rank].memory, to[rank].memory));
      simulator.run(random() % 50);
    }
    simulator.run();
    for (const auto& outcome : outcomes) ASSERT_TRUE(outcome->completed);
    for (uint32_t rank = 0; rank < node_of.size(); ++rank) {
      ASSERT_TRUE(to[rank].memory == expected[rank].memory) << "round " << round;
    }
    ASSERT_TRUE(simulator.clean());
  }
}

TEST(Sparse, ReduceScatterGivesEachRankItsUnevenShare) {
  const std::vector<uint64_t> shares{0, 200000, 7, 0, 40000};
  Simulator simulator({0, 1, 2, 2, 0}, 2);
  std::vector<Block> blocks;
  std::vector<char> input;
  for (uint32_t rank = 0; rank < shares.size(); ++rank) {
    blocks.push_back({rank, static_cast<int64_t>(input.size()), shares[rank]});
    input.insert(input.end(), shares[rank], static_cast<char>(rank));
  }
  std::vector<std::vector<char>> results(shares.size());
  for (uint32_t rank = 0; rank < shares.size(); ++rank) {
    results[rank].resize(shares[rank]);
    const Operation operation{Kind::reduce_scatter, BlockList(blocks),
                              BlockList({{rank, 0, shares[rank]}})};
    simulator.post({1}, rank, operation, input, results[rank]);
  }
  simulator.run();
  for (uint32_t rank = 0; rank < shares.size(); ++rank) {
    EXPECT_EQ(results[rank], std::vector<char>(shares[rank], static_cast<char>(5 * rank)));
  }
  EXPECT_TRUE(simulator.clean());
}

TEST(Sparse, BlockListsRefuseWhatPassesTheLimits) {
  const auto list = [](Block block) { return BlockList({block}); };
  EXPECT_NO_THROW(list({0, -5, kMaxBufferBytes}));
  EXPECT_THROW(list({0, 0, kMaxBufferBytes + 1}), Error);
  EXPECT_THROW(list({0, 0, uint64_t{1} << 32, 0, uint64_t{1} << 32}), Error);
  EXPECT_THROW(list({0, 0, 1, kMaxBufferBytes, 2}), Error);
  EXPECT_THROW(BlockList({{0, INT64_MIN, 1}, {1, INT64_MAX, 1}}), Error);
  EXPECT_THROW(BlockList({{0, 0, kMaxBufferBytes / 2}}, 3, 0), Error);
}

}  // namespace
}  // namespace dpuo::test
