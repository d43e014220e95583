#pragma once

#include "launcher/enclosure/runner.hpp"

namespace dpuo::launcher {

// Takes the files that the folder lacks, or has with other content. Nothing changes unless all of
// them have come, and each is replaced at once, so that a running program never sees half of one.
void unpack_files(Runner& runner, const Unpack& request);

}  // namespace dpuo::launcher
