#pragma once

#include "common/wire/message.hpp"
#include "spank/slurm.hpp"

// What the tasks of a node do when their daemons are not to be had. Each task asks for them itself,
// so any of them may fail alone.
namespace dpuo::spank {

// Before the tasks are forked.
void start_counting_failures();

// Counts this task as failed, and returns whether it is the first, which speaks for the node.
bool is_first_to_fail();

// Tells the user why, and ends the step's other tasks, which would wait for this one for ever.
void refuse_task(const Call& call, const Failure& failure);

}  // namespace dpuo::spank
