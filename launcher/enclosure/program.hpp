#pragma once

#include "launcher/enclosure/run_folder.hpp"

namespace dpuo::launcher {

// Starts the program, and stands between it and the caller until both are done with each other.
// `run` is null unless it is one.
void run_program(Runner& runner, const Execute& request, RunFolder* run);

}  // namespace dpuo::launcher
