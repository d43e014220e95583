#pragma once

#include "launcher/host/job_table.hpp"

namespace dpuo::launcher {

// Keeps what a rank of user `uid` has told, if that job is theirs.
void add_program(JobTable& table, TellUsage told, uint32_t uid);

// Appends the job's line of JSON to accounting.jsonl. A failure is logged, not thrown.
void write_accounting_record(const Job& job);

}  // namespace dpuo::launcher
