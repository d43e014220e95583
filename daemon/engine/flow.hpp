#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace dpuo::daemon {

enum class Side : uint8_t { send, recv };

// Where a flow starts in one of a local rank's two buffers, as if that were packed.
struct Place {
  uint32_t rank = 0;
  Side side = Side::send;
  uint64_t offset = 0;
};

// A flow on another node. Both give the same tag, unique in the operation for that direction.
struct Stream {
  uint32_t node = 0;
  uint64_t tag = 0;
};

using FlowId = uint32_t;

inline constexpr uint32_t kMaxReceives = 2;
inline constexpr uint32_t kMaxBuffersPerChunk = 2 + kMaxReceives;
inline constexpr uint32_t kMaxLevel = 15;

// A schedule is made of flows. A flow moves a run of bytes chunk by chunk: it gathers a chunk from
// all its sources, reduces them in the order given if there are several, and hands the result to
// all its sinks.
//
// There is only one `send`: two receivers that each hold a buffer while waiting for the other could
// deadlock. To pass data on to several nodes, put it in a rank's buffer and send from there
// `after`.
struct Flow {
  uint64_t bytes = 0;
  std::vector<Place> gets;
  std::vector<Stream> receives;
  std::vector<Place> puts;
  std::optional<Stream> send;
  // Two sources, not reduced: the second goes to the last put, and the first to the other sink.
  bool swap = false;
  // 0 without receives, else higher than that of every flow it receives from. See Pool.
  uint32_t level = 0;
  // A byte moves only once this other flow is done with its byte at the same position.
  std::optional<FlowId> after;
};

}  // namespace dpuo::daemon
