#pragma once

namespace dpuo::launcher {

// Returns at once if a launcher already runs, and otherwise never. With `background`, it detaches
// and logs to a file.
void run_launcher(bool background);

}  // namespace dpuo::launcher
