#include "daemon/engine/spare.hpp"

#include <algorithm>

namespace dpuo::daemon {
namespace {

class Spare final : public RankBuffers {
 public:
  Spare(Executor& executor, std::vector<Pool::SetAside> buffers)
      : executor_(executor), buffers_(std::move(buffers)) {}

  [[nodiscard]] uint64_t size(Side /*side*/) const override {
    return buffers_.size() * kBufferBytes;
  }
  void get(Side /*side*/, uint64_t offset, std::span<char> into, Chunk& chunk) override {
    std::copy_n(at(offset), into.size(), into.data());
    executor_.finished(chunk);
  }
  void put(Side /*side*/, uint64_t offset, std::span<const char> from, Chunk& chunk) override {
    std::ranges::copy(from, at(offset));
    executor_.finished(chunk);
  }
  // No rank waits to hear of its end.
  void complete() override {}
  void withdraw() override {}

 private:
  // Flows begin at its start, and a chunk's size divides a buffer's, so no chunk lies in two.
  char* at(uint64_t offset) {
    return buffers_[offset / kBufferBytes].get() + offset % kBufferBytes;
  }

  Executor& executor_;
  std::vector<Pool::SetAside> buffers_;
};

}  // namespace

std::unique_ptr<RankBuffers> make_spare(Pool& pool, Executor& executor, uint64_t bytes) {
  std::vector<Pool::SetAside> buffers = pool.set_aside((bytes + kBufferBytes - 1) / kBufferBytes);
  return buffers.empty() ? nullptr : std::make_unique<Spare>(executor, std::move(buffers));
}

}  // namespace dpuo::daemon
