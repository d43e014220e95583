#pragma once

#include "daemon/engine/schedule.hpp"

namespace dpuo::daemon::algorithms {

AddFlows algorithm_for(Kind kind);

// Each is in a file of its name.
void pairs(Schedule& schedule, uint32_t rank, const Operation& call);
void allgather(Schedule& schedule, uint32_t rank, const Operation& call);
void bcast(Schedule& schedule, uint32_t rank, const Operation& call);
void allreduce(Schedule& schedule, uint32_t rank, const Operation& call);
void reduce(Schedule& schedule, uint32_t rank, const Operation& call);
void reduce_scatter(Schedule& schedule, uint32_t rank, const Operation& call);

}  // namespace dpuo::daemon::algorithms
