#pragma once

#include "client/mpi/buffers/region.hpp"
#include "client/session/session.hpp"

namespace dpuo::mpi {

// A region as the DPU takes it. That is the program's own memory where its runs are long, and else
// a packed copy. Layout is a local matter, so it never decides a route.
class ByteView {
 public:
  ByteView(Region region, const client::Session& session, bool always_pack);

  [[nodiscard]] void* base() const { return packed_ ? packed_.get() : region_.base; }
  [[nodiscard]] const BlockList& blocks() const { return blocks_; }
  [[nodiscard]] const Region& region() const { return region_; }
  // Null unless it is a copy.
  [[nodiscard]] const std::shared_ptr<char[]>& packed() const { return packed_; }

  // Before each start: fills a packed copy that will be read.
  void load() const;
  // After each run: moves what has arrived in a packed copy to the program's memory.
  void deliver() const;

 private:
  bool map_directly(uint64_t shortest_run);
  [[nodiscard]] bool is_scattered(uint64_t covered) const;
  void make_packed_copy();

  Region region_;
  BlockList blocks_;
  std::shared_ptr<char[]> packed_;
};

}  // namespace dpuo::mpi
