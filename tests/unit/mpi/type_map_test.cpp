#include "client/mpi/buffers/type_map.hpp"

#include <gtest/gtest.h>

#include <random>

namespace dpuo::mpi {
namespace {

// A map, with the offset of each of its bytes.
struct Spelt {
  TypeMap::Ptr map;
  std::vector<int64_t> bytes;
};

std::vector<int64_t> in_a_row(const Spelt& element, int64_t offset, int64_t count) {
  std::vector<int64_t> all;
  for (int64_t i = 0; i < count; ++i) {
    for (const int64_t byte : element.bytes)
      all.push_back(offset + i * element.map->extent() + byte);
  }
  return all;
}

// With gaps or without, forwards or backwards, and with empty parts.
Spelt random_map(std::mt19937& random, int depth) {
  const auto draw = [&](int64_t least, int64_t most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  if (depth == 0) return {std::make_shared<TypeMap>(draw(2, 3), 0, 2), {0, 1}};
  const auto map = std::make_shared<TypeMap>(draw(-2, 6) * 2);
  Spelt spelt{map};
  for (int64_t parts = draw(1, 3); parts > 0; --parts) {
    const Spelt inner = random_map(random, depth - 1);
    const int64_t offset = draw(0, 1) == 0 ? std::ssize(spelt.bytes) : draw(-20, 20);
    const int64_t count = draw(0, 3);
    map->add(offset, count, inner.map);
    std::ranges::copy(in_a_row(inner, offset, count), std::back_inserter(spelt.bytes));
  }
  return spelt;
}

TEST(TypeMap, WalksAndRunsGiveEachByteInOrder) {
  std::mt19937 random(1);
  int with_runs = 0;
  for (int round = 0; round < 3000; ++round) {
    const Spelt spelt = random_map(random, 1 + round % 3);
    const std::vector<int64_t> all = in_a_row(spelt, 5, 3);
    ASSERT_EQ(3 * spelt.map->size(), all.size());
    const auto [from, to] = std::minmax({random() % (all.size() + 1), random() % (all.size() + 1)});
    std::vector<int64_t> got;
    const auto take = [&](int64_t offset, uint64_t length) {
      for (uint64_t i = 0; i < length; ++i) got.push_back(offset + static_cast<int64_t>(i));
    };
    spelt.map->walk(5, from, to, take);
    ASSERT_EQ(got, std::vector(all.begin() + from, all.begin() + to));

    const std::optional<Runs> runs = spelt.map->runs(3);
    if (!runs) continue;
    ++with_runs;
    got.clear();
    for (const Block& run : *runs) {
      for (uint64_t i = 0; i < run.count; ++i)
        take(5 + run.offset + static_cast<int64_t>(i * run.stride), run.length);
    }
    ASSERT_EQ(got, all);
  }
  EXPECT_GT(with_runs, 1000);
}

TEST(TypeMap, AGaplessStructIsOneRunHoweverManyThereAre) {
  TypeMap structure(32);
  structure.add(0, 3, std::make_shared<TypeMap>(8, 0, 8));
  structure.add(24, 2, std::make_shared<TypeMap>(4, 0, 4));
  EXPECT_EQ(structure.runs(int64_t{1} << 30), (Runs{{0, 0, uint64_t{32} << 30}}));
}

}  // namespace
}  // namespace dpuo::mpi
