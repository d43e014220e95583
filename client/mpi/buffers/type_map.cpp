#include "client/mpi/buffers/type_map.hpp"

namespace dpuo::mpi {

void TypeMap::add(int64_t offset, int64_t count, const Ptr& inner) {
  const uint64_t bytes = count * inner->size_;
  if (bytes == 0) return;
  const bool is_one_run = inner->run_at_ && (count == 1 || inner->is_dense());
  if (is_one_run && parts_.empty()) {
    run_at_ = offset + *inner->run_at_;
  } else if (!is_one_run || run_at_ != offset + *inner->run_at_ - static_cast<int64_t>(size_)) {
    run_at_.reset();
  }
  size_ += bytes;
  parts_.push_back({offset, size_, inner.get()});
  if (kept_.empty() || kept_.back() != inner) kept_.push_back(inner);
}

std::optional<Runs> TypeMap::runs(int64_t count) const {
  if (run_at_) return repeat({{0, *run_at_, size_}}, count, extent_);
  Runs all;
  uint64_t before = 0;
  for (const Part& part : parts_) {
    const std::optional<Runs> inner =
        part.inner->runs(static_cast<int64_t>((part.end - before) / part.inner->size_));
    if (!inner || all.size() + inner->size() > kMaxBlocksOfRuns) return std::nullopt;
    for (Block run : *inner) {
      run.offset += part.offset;
      all.push_back(run);
    }
    before = part.end;
  }
  return repeat(all, count, extent_);
}

}  // namespace dpuo::mpi
