#pragma once

#include <cstdint>
#include <span>

#include "client/memory/cuda.hpp"

namespace dpuo::client {

// A buffer that the rank's thread packs and unpacks piece by piece, as the daemon asks. One with
// gaps so needs no copy. Pieces come in any order and may begin at any byte. An exception ends the
// process. That thread never destroys the object.
class ServedBuffer {
 public:
  virtual ~ServedBuffer() = default;
  virtual void read(uint64_t offset, std::span<char> into) const = 0;
  virtual void write(uint64_t offset, std::span<const char> from) const = 0;
  [[nodiscard]] virtual std::optional<cuda::Allocation> device() const { return std::nullopt; }
};

}  // namespace dpuo::client
