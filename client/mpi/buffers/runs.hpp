#pragma once

#include <optional>
#include <vector>

#include "common/operation/blocks.hpp"

namespace dpuo::mpi {

// The bytes of some elements of a datatype, in the order in which they travel. Peers are unset.
using Runs = std::vector<Block>;

inline constexpr size_t kMaxBlocksOfRuns = 4096;

// `count` copies of `runs`, `stride` bytes apart, in as few blocks as it can. Nothing if they run
// backwards, or need more than kMaxBlocksOfRuns.
std::optional<Runs> repeat(const Runs& runs, int64_t count, int64_t stride);

}  // namespace dpuo::mpi
