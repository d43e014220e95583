#include "common/operation/traits.hpp"

#include <array>

#include "common/sys/error.hpp"

namespace dpuo {
namespace {

namespace table {

using enum Shape;
using enum Sizes;
using enum InPlace;

constexpr bool kRooted = true;
constexpr bool kNoRoot = false;
constexpr bool kReduces = true;
constexpr bool kMoves = false;

// clang-format off
constexpr Traits kTraits[] = {
  {Kind::alltoall,             "alltoall",             kNoRoot, kMoves,   each_rank,         each_rank,         equal,    swap,         Algorithm::pairs},
  {Kind::alltoallv,            "alltoallv",            kNoRoot, kMoves,   each_rank,         each_rank,         pairwise, swap,         Algorithm::pairs},
  {Kind::alltoallw,            "alltoallw",            kNoRoot, kMoves,   each_rank,         each_rank,         pairwise, swap,         Algorithm::pairs},
  {Kind::allgather,            "allgather",            kNoRoot, kMoves,   one,               each_rank,         equal,    own_block,    Algorithm::allgather},
  {Kind::allgatherv,           "allgatherv",           kNoRoot, kMoves,   one,               each_rank,         shared,   own_block,    Algorithm::allgather},
  {Kind::bcast,                "bcast",                kRooted, kMoves,   one_at_root,       one_off_root,      equal,    never,        Algorithm::bcast},
  {Kind::gather,               "gather",               kRooted, kMoves,   one,               each_rank_at_root, equal,    root_keeps,   Algorithm::pairs},
  {Kind::gatherv,              "gatherv",              kRooted, kMoves,   one,               each_rank_at_root, pairwise, root_keeps,   Algorithm::pairs},
  {Kind::scatter,              "scatter",              kRooted, kMoves,   each_rank_at_root, one,               equal,    root_keeps,   Algorithm::pairs},
  {Kind::scatterv,             "scatterv",             kRooted, kMoves,   each_rank_at_root, one,               pairwise, root_keeps,   Algorithm::pairs},
  {Kind::allreduce,            "allreduce",            kNoRoot, kReduces, one,               one,               equal,    whole,        Algorithm::allreduce},
  {Kind::reduce,               "reduce",               kRooted, kReduces, one,               one_at_root,       equal,    whole,        Algorithm::reduce},
  {Kind::reduce_scatter_block, "reduce_scatter_block", kNoRoot, kReduces, each_rank,         one,               equal,    whole,        Algorithm::reduce_scatter},
  {Kind::reduce_scatter,       "reduce_scatter",       kNoRoot, kReduces, each_rank,         one,               shared,   through_copy, Algorithm::reduce_scatter},
  {Kind::neighbor_allgather,   "neighbor_allgather",   kNoRoot, kMoves,   one_for_neighbors, each_neighbor,     pairwise, never,        Algorithm::pairs},
  {Kind::neighbor_allgatherv,  "neighbor_allgatherv",  kNoRoot, kMoves,   one_for_neighbors, each_neighbor,     pairwise, never,        Algorithm::pairs},
  {Kind::neighbor_alltoall,    "neighbor_alltoall",    kNoRoot, kMoves,   each_neighbor,     each_neighbor,     pairwise, never,        Algorithm::pairs},
  {Kind::neighbor_alltoallv,   "neighbor_alltoallv",   kNoRoot, kMoves,   each_neighbor,     each_neighbor,     pairwise, never,        Algorithm::pairs},
  {Kind::neighbor_alltoallw,   "neighbor_alltoallw",   kNoRoot, kMoves,   each_neighbor,     each_neighbor,     pairwise, never,        Algorithm::pairs},
  {Kind::send,                 "send",                 kNoRoot, kMoves,   one,               none,              pairwise, never,        Algorithm::message},
  {Kind::recv,                 "recv",                 kNoRoot, kMoves,   none,              one,               pairwise, never,        Algorithm::message},
};
// clang-format on

}  // namespace table

using table::kTraits;

constexpr auto kByKind = [] {
  std::array<const Traits*, std::size(kTraits)> rows{};
  for (const Traits& row : kTraits) rows.at(static_cast<size_t>(row.kind)) = &row;
  return rows;
}();

}  // namespace

std::span<const Traits> all_traits() {
  return kTraits;
}

const Traits& traits_of(Kind kind) {
  const auto index = static_cast<size_t>(kind);
  if (index >= kByKind.size()) fail(Errc::invalid, "unknown kind of operation");
  return *kByKind[index];
}

bool is_used(Shape shape, bool is_root) {
  if (shape == Shape::one_at_root || shape == Shape::each_rank_at_root) return is_root;
  if (shape == Shape::one_off_root) return !is_root;
  return shape != Shape::none;
}

}  // namespace dpuo
