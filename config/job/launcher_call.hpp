#pragma once

#include "common/sys/fd.hpp"
#include "common/wire/message.hpp"
#include "config/job/program_usage.hpp"

namespace dpuo {

// Sends a request to one of the sockets that the launcher keeps for users, and returns its answer.
// Tries again for a few seconds while the launcher is busy or restarting. `kept` gets the
// connection, for what follows the answer.
Frame call_launcher(const std::string& socket, const Frame& request,
                    std::chrono::seconds answer_time, Fd* kept = nullptr);

// For the accounting record of this Slurm job, if a launcher holds it. One try, and no error.
void tell_usage(ProgramUsage usage);

}  // namespace dpuo
