#pragma once

#include "common/sys/process.hpp"

namespace dpuo::launcher {

// Starts a program as a shell would: by the command's own PATH, and a script without "#!" through
// sh. Its error says what a user must mend: Errc::not_found if there is no such program, and
// Errc::invalid if there is but it cannot run here.
pid_t start_like_a_shell(Command command);

}  // namespace dpuo::launcher
