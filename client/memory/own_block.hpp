#pragma once

#include "common/operation/operation.hpp"

namespace dpuo::client {

// A rank's block to itself. Through the DPU it would cross PCIe twice, so the rank copies it.
class OwnBlock {
 public:
  // Whether the operation has such a block apart from the others.
  static bool is_in(const Operation& operation, uint32_t rank);

  // Throws Errc::invalid if the block has two sizes.
  OwnBlock(const Operation& operation, uint32_t rank, const void* send, void* recv);

  void copy() const;

 private:
  BlockList from_;
  BlockList to_;
  const char* source_;
  char* target_;
};

// base + offset, where the base of absolute offsets is null.
inline char* address_at(const void* base, int64_t offset) {
  return reinterpret_cast<char*>(reinterpret_cast<uintptr_t>(base) + offset);
}

}  // namespace dpuo::client
