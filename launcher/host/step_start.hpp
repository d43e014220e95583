#pragma once

#include <functional>

#include "launcher/host/job_table.hpp"

// The launcher's side of a step's start, in the order of the requests in plugin_messages.hpp. Call
// these without the table's mutex.
namespace dpuo::launcher {

// Before the step's job is admitted: adds what is known of it, and ends an old job of that id.
void meet_job(JobTable& table, Step& step);

Needs tell_needs(JobTable& table, Step step);

// Calls `answer` once, or throws before it. Then starts the daemons, or checks those that run.
void begin_step(JobTable& table, Step step, pid_t sender,
                const std::function<void(const Decision&)>& answer);

Daemons await_daemons(JobTable& table, const AwaitDaemons& request);

}  // namespace dpuo::launcher
