#pragma once

#include <random>
#include <string>
#include <vector>

#include "common/operation/operation.hpp"

namespace dpuo::test {

// One collective with random data, and its results worked out from the definition. Reductions add
// 32-bit words.
struct Scenario {
  struct Rank {
    bool in_place = false;
    std::vector<char> send;  // empty where the call takes none, or takes it in place
    std::vector<char> recv;  // a broadcast's one buffer
    std::vector<char> expected;
    std::vector<Extent> send_blocks;
    std::vector<Extent> recv_blocks;
  };

  // `block_bytes` is a multiple of 4. The v-forms vary sizes below it, leave gaps and shuffle.
  Scenario(Kind what, uint32_t size, uint64_t block_bytes, bool in_place, uint64_t seed);

  [[nodiscard]] bool is_right(uint32_t rank) const {
    return ranks[rank].recv == ranks[rank].expected;
  }
  [[nodiscard]] std::string text() const;

  Kind kind;
  uint64_t bytes;
  uint32_t root;
  std::vector<Rank> ranks;

 private:
  std::vector<char> random_bytes(size_t count);
  std::vector<Extent> arrange(const std::vector<uint64_t>& sizes, std::vector<char>& buffer);
  uint64_t block_size();
  void make_alltoall();
  void make_allgather();
  void make_rooted();
  void make_reduction();

  std::mt19937_64 random_;
};

// Those of the C API.
std::vector<Kind> all_kinds();

}  // namespace dpuo::test
