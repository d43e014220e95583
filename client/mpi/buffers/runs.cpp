#include "client/mpi/buffers/runs.hpp"

namespace dpuo::mpi {

std::optional<Runs> repeat(const Runs& runs, int64_t count, int64_t stride) {
  if (count == 0 || runs.empty()) return Runs{};
  if (count == 1) return runs;
  if (stride <= 0) return std::nullopt;
  const auto step = static_cast<uint64_t>(stride);
  const auto copies = static_cast<uint64_t>(count);
  if (runs.size() == 1) {
    const Block& run = runs.front();
    if (run.count == 1 && run.length == step) return Runs{{0, run.offset, run.length * copies}};
    if (run.count == 1) return Runs{{0, run.offset, run.length, step, copies}};
    if (run.stride * run.count == step) {
      return Runs{{0, run.offset, run.length, run.stride, run.count * copies}};
    }
  }
  if (copies > kMaxBlocksOfRuns / runs.size()) return std::nullopt;
  Runs all;
  for (int64_t copy = 0; copy < count; ++copy) {
    for (Block run : runs) {
      run.offset += copy * stride;
      all.push_back(run);
    }
  }
  return all;
}

}  // namespace dpuo::mpi
