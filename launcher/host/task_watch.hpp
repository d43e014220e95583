#pragma once

#include "launcher/host/job_table.hpp"

// If all ranks lose the interposer, none of our code runs in the step to say so. So we look at the
// step's first task from outside. Call these without the table's mutex.
namespace dpuo::launcher {

// Looks from a thread of its own, until the task ends or there is something to tell.
void watch_task(JobTable& table, const WatchTask& request, pid_t task);

Notice end_watch(JobTable& table, const EndWatch& request);

}  // namespace dpuo::launcher
