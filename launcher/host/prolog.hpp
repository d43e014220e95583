#pragma once

#include "launcher/host/job_table.hpp"

namespace dpuo::launcher {

// Has the job's daemons start, and returns when its prolog may end. Call it without the table's
// mutex.
void prepare_job(JobTable& table, Step step);

}  // namespace dpuo::launcher
