#pragma once

#include <cstdint>
#include <span>

// What each kind of operation is. Every part of the data path asks this table, and none looks at
// the order of the kinds.
namespace dpuo {

// The values travel in messages: append only.
enum class Kind : uint8_t {
  alltoall,
  alltoallv,
  allgather,
  allgatherv,
  bcast,
  gather,
  scatter,
  allreduce,
  reduce,
  reduce_scatter_block,
  alltoallw,
  gatherv,
  scatterv,
  reduce_scatter,
  neighbor_allgather,
  neighbor_allgatherv,
  neighbor_alltoall,
  neighbor_alltoallv,
  neighbor_alltoallw,
  send,
  recv,
};

// The blocks in one of a rank's two buffers.
enum class Shape : uint8_t {
  none,
  one,
  one_at_root,
  one_off_root,
  each_rank,
  each_rank_at_root,
  each_neighbor,
  one_for_neighbors,  // the same block goes to all of them
};

// Who knows how large a block is.
enum class Sizes : uint8_t {
  equal,     // all blocks on all ranks have one size
  shared,    // every rank knows the size of every rank's block
  pairwise,  // only a block's two ranks know it, and a rank without blocks need not take part
};

// What it means to run in place.
enum class InPlace : uint8_t {
  never,
  swap,        // each block of the receive buffer is exchanged for the peer's
  own_block,   // the rank's own block of the receive buffer is its input
  root_keeps,  // the root's own block stays where it is
  whole,       // the receive buffer holds the whole input
  // As `whole`, but the daemon cannot tell when the result may overwrite the input. The caller
  // receives into a copy.
  through_copy,
};

// Each has a file of its name in daemon/algorithms/. Messages are matched first: see Mailbox.
enum class Algorithm : uint8_t {
  pairs,
  allgather,
  bcast,
  allreduce,
  reduce,
  reduce_scatter,
  message
};

struct Traits {
  Kind kind;
  const char* name;
  bool rooted;
  bool reduces;
  Shape send;
  Shape recv;
  Sizes sizes;
  InPlace in_place;
  Algorithm algorithm;

  // Whether every other rank needs all of a rank's input.
  [[nodiscard]] bool sends_all_to_each() const {
    return algorithm == Algorithm::allgather || algorithm == Algorithm::bcast ||
           algorithm == Algorithm::allreduce;
  }
  [[nodiscard]] bool is_all_to_all() const {
    return send == Shape::each_rank && recv == Shape::each_rank;
  }
};

std::span<const Traits> all_traits();

// Throws Errc::invalid for a kind that this release does not know.
const Traits& traits_of(Kind kind);

inline const char* name_of(Kind kind) {
  return traits_of(kind).name;
}

inline bool is_by_rank(Shape shape) {
  return shape == Shape::each_rank || shape == Shape::each_rank_at_root;
}

// Whether a buffer of this shape has blocks on a rank that is, or is not, the root.
bool is_used(Shape shape, bool is_root);

}  // namespace dpuo
