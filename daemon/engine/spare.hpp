#pragma once

#include "daemon/engine/executor.hpp"

namespace dpuo::daemon {

// Buffers of the pool that stand in for a rank's, so that no rank has to keep data for a later one.
// Null if the pool has no room for them.
std::unique_ptr<RankBuffers> make_spare(Pool& pool, Executor& executor, uint64_t bytes);

}  // namespace dpuo::daemon
