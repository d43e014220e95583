#pragma once

#include <memory>
#include <vector>

#include "client/memory/served_buffer.hpp"

namespace dpuo::ucc {

// Blocks at addresses of their own, seen as if each followed the one before. PyTorch gives a list
// of tensors so: with no base, and their addresses as the displacements.
class Scattered final : public client::ServedBuffer {
 public:
  // Turns `offsets` from addresses into places among the packed bytes.
  Scattered(const std::vector<uint64_t>& bytes, std::vector<int64_t>& offsets);

  void read(uint64_t offset, std::span<char> into) const override;
  void write(uint64_t offset, std::span<const char> from) const override;

 private:
  struct Block {
    char* address;
    uint64_t begin;  // among the packed bytes
    uint64_t end;
  };

  void for_each_run(uint64_t offset, uint64_t bytes, const auto& visit) const;

  std::vector<Block> blocks_;
};

}  // namespace dpuo::ucc
