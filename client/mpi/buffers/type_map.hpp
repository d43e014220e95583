#pragma once

#include <algorithm>
#include <memory>

#include "client/mpi/buffers/runs.hpp"

namespace dpuo::mpi {

// Where the bytes of a datatype's element lie, in the order in which they travel. It needs no MPI,
// so any thread may use it, and it grows with the datatype's description, not with its data.
class TypeMap {
 public:
  using Ptr = std::shared_ptr<const TypeMap>;

  // An empty one, to which parts are added.
  explicit TypeMap(int64_t extent) : extent_(extent) {}
  // One run.
  TypeMap(int64_t extent, int64_t offset, uint64_t bytes)
      : size_(bytes), extent_(extent), run_at_(offset) {}

  // Appends `count` elements of `inner` in a row.
  void add(int64_t offset, int64_t count, const Ptr& inner);

  [[nodiscard]] uint64_t size() const { return size_; }
  [[nodiscard]] int64_t extent() const { return extent_; }
  // Of `count` elements in a row. Nothing if they run backwards, or are too irregular.
  [[nodiscard]] std::optional<Runs> runs(int64_t count) const;

  // For elements in a row that starts at `origin`: calls visit(offset, length) for each run that
  // holds their packed bytes from `from` to `to`.
  void walk(int64_t origin, uint64_t from, uint64_t to, const auto& visit) const {
    if (from < to && is_dense())
      return visit(origin + *run_at_ + static_cast<int64_t>(from), to - from);
    for (uint64_t index = from < to ? from / size_ : 0; from < to; ++index) {
      const uint64_t before = index * size_;
      const uint64_t end = std::min(to, before + size_);
      walk_one(origin + static_cast<int64_t>(index) * extent_, from - before, end - before, visit);
      from = end;
    }
  }

 private:
  struct Part {
    int64_t offset;
    uint64_t end;  // among the packed bytes
    const TypeMap* inner;
  };

  [[nodiscard]] bool is_dense() const { return run_at_ && static_cast<int64_t>(size_) == extent_; }

  void walk_one(int64_t origin, uint64_t from, uint64_t to, const auto& visit) const {
    if (run_at_) return visit(origin + *run_at_ + static_cast<int64_t>(from), to - from);
    for (auto part = std::ranges::upper_bound(parts_, from, {}, &Part::end); from < to; ++part) {
      const uint64_t before = part == parts_.begin() ? 0 : std::prev(part)->end;
      const uint64_t end = std::min(to, part->end);
      part->inner->walk(origin + part->offset, from - before, end - before, visit);
      from = end;
    }
  }

  uint64_t size_ = 0;
  int64_t extent_;
  std::optional<int64_t> run_at_;  // if an element is one run
  std::vector<Part> parts_;
  std::vector<Ptr> kept_;
};

}  // namespace dpuo::mpi
