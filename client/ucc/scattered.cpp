#include "client/ucc/scattered.hpp"

#include <algorithm>
#include <cstring>

namespace dpuo::ucc {

Scattered::Scattered(const std::vector<uint64_t>& bytes, std::vector<int64_t>& offsets) {
  uint64_t end = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (bytes[i] != 0)
      blocks_.push_back({reinterpret_cast<char*>(offsets[i]), end, end + bytes[i]});
    offsets[i] = static_cast<int64_t>(end);
    end += bytes[i];
  }
}

void Scattered::for_each_run(uint64_t offset, uint64_t bytes, const auto& visit) const {
  auto block = std::ranges::upper_bound(blocks_, offset, {}, &Block::end);
  for (uint64_t done = 0; done < bytes; ++block) {
    const uint64_t at = offset + done;
    const uint64_t length = std::min(bytes - done, block->end - at);
    visit(block->address + (at - block->begin), done, length);
    done += length;
  }
}

void Scattered::read(uint64_t offset, std::span<char> into) const {
  for_each_run(offset, into.size(), [&](const char* there, uint64_t done, uint64_t length) {
    std::memcpy(&into[done], there, length);
  });
}

void Scattered::write(uint64_t offset, std::span<const char> from) const {
  for_each_run(offset, from.size(), [&](char* there, uint64_t done, uint64_t length) {
    std::memcpy(there, &from[done], length);
  });
}

}  // namespace dpuo::ucc
