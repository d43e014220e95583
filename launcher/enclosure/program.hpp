#pragma once

#include "launcher/enclosure/runner.hpp"

namespace dpuo::launcher {

// Starts the program, and stands between it and the caller until both are done with each other.
void run_program(Runner& runner, const Execute& request);

}  // namespace dpuo::launcher
