#pragma once

namespace dpuo::launcher {

// The process behind a --dpu-run on one node: see protocol/run_messages.hpp. The launcher starts it
// as root, with its order on standard input and its socket as descriptor 3.
void run_supervisor();

}  // namespace dpuo::launcher
