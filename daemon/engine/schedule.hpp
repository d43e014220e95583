#pragma once

#include <functional>
#include <map>

#include "common/operation/operation.hpp"
#include "daemon/engine/flow.hpp"
#include "daemon/engine/layout.hpp"

namespace dpuo::daemon {

inline constexpr size_t kMaxOpenFlows = 256;

// One node's part in one operation, as an algorithm sees it. The algorithm runs each time a local
// rank posts, and adds the flows that have become possible, so that data moves without waiting for
// ranks that it does not depend on. A rank completes when it is not held and its flows are done.
class Schedule {
 public:
  // Half of a transfer between two local ranks, whose other rank has yet to post.
  struct Half {
    Place place;
    uint64_t bytes = 0;
  };

  virtual ~Schedule() = default;

  [[nodiscard]] virtual const OperationId& id() const = 0;
  [[nodiscard]] virtual const Layout& layout() const = 0;
  // The local ranks that have posted, in the order that they did.
  [[nodiscard]] virtual const std::vector<uint32_t>& posted() const = 0;
  [[nodiscard]] virtual const Operation& call_of(uint32_t rank) const = 0;
  [[nodiscard]] bool all_posted() const { return posted().size() == layout().locals.size(); }

  // A flow may name only ranks that have posted and not completed, and has at least one byte.
  virtual FlowId add(Flow flow) = 0;
  // Adds a put to a running flow, and returns how many of its first bytes that put has missed.
  virtual uint64_t join(FlowId flow, Place put) = 0;

  // A buffer in the daemon's own memory, if there is room. It lasts as a rank's does, until it is
  // neither held nor named by a flow. An operation may have one.
  virtual std::optional<Place> open_spare(uint64_t bytes) = 0;

  // Keeps a rank from completing, because flows that name it are still to come. Holds add up.
  virtual void hold(uint32_t rank) = 0;
  virtual void release(uint32_t rank) = 0;

  // Runs step(0) to step(count - 1), each once `rank` has fewer than kMaxOpenFlows flows and holds,
  // so that an operation's state does not grow with its group. Both ends of the flows must take
  // them in one order that all ranks share. Once anything is paced, a finished flow's id
  // is no longer valid.
  virtual void pace(uint32_t rank, uint32_t count, std::function<void(uint32_t)> step) = 0;

  // What algorithms remember between posts, by tag.
  std::map<uint64_t, Half> halves;
  std::map<uint64_t, FlowId> arrivals;
  std::optional<Place> kept;  // where the node's later ranks find a broadcast
};

// Adds the flows that a local rank's post has made possible.
using AddFlows = std::function<void(Schedule& schedule, uint32_t rank, const Operation& call)>;

}  // namespace dpuo::daemon
