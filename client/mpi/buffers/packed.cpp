#include "client/mpi/buffers/packed.hpp"

#include <cstring>

namespace dpuo::mpi {

Packed::Packed(const Region& region) : base_(region.base), device_(device_allocation_of(region)) {
  if (device_) cuda::await_copies(*device_);
  uint64_t end = 0;
  for (const Piece& piece : region.pieces) {
    end += piece.bytes();
    parts_.push_back({piece.offset, end, piece.type->map()});
  }
}

void Packed::read(uint64_t offset, std::span<char> into) const {
  copy(offset, into, cuda::Direction::to_host);
}

void Packed::write(uint64_t offset, std::span<const char> from) const {
  copy(offset, {const_cast<char*>(from.data()), from.size()}, cuda::Direction::to_device);
}

void Packed::copy(uint64_t offset, std::span<char> packed, cuda::Direction direction) const {
  const auto for_each_run = [&](const auto& visit) {
    char* bytes = packed.data();
    const auto visit_next = [&](int64_t at, uint64_t length) {
      visit(address_at(base_, at), bytes, length);
      bytes += length;
    };
    uint64_t from = offset;
    const uint64_t to = offset + packed.size();
    for (auto part = std::ranges::upper_bound(parts_, from, {}, &Part::end); from < to; ++part) {
      const uint64_t before = part == parts_.begin() ? 0 : std::prev(part)->end;
      const uint64_t end = std::min(to, part->end);
      part->map->walk(part->offset, from - before, end - before, visit_next);
      from = end;
    }
  };
  if (device_) {
    std::vector<cuda::Run> runs;
    for_each_run([&](char* own, char* bytes, uint64_t length) {
      runs.push_back({own, bytes, length});
    });
    cuda::copy(*device_, runs, direction);
  } else if (direction == cuda::Direction::to_host) {
    for_each_run([](char* own, char* bytes, uint64_t length) { std::memcpy(bytes, own, length); });
  } else {
    for_each_run([](char* own, char* bytes, uint64_t length) { std::memcpy(own, bytes, length); });
  }
}

}  // namespace dpuo::mpi
