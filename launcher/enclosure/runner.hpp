#pragma once

#include "common/sys/fd.hpp"
#include "launcher/enclosure/limits.hpp"
#include "launcher/protocol/runner_messages.hpp"

namespace dpuo::launcher {

// The DPU's end of one call, in a process of the job's user.
struct Runner {
  const WorkspaceSetup& setup;
  const Limits& limits;
  Fd control;
  Fd input;
  Fd output;
  Fd errors;

  // A caller that has gone is noticed when reading.
  void tell(const auto& message) const noexcept {
    try {
      send_message(control.get(), message, std::chrono::seconds(10));
    } catch (const std::exception&) {
      return;
    }
  }

  // Whether the DPU has the user's account and this very folder of the host's.
  [[nodiscard]] bool shares(const Place& place) const;
};

// In a new child of the enclosure's first process. Becomes the job's user, and serves the call.
void run_runner(Runner runner);

}  // namespace dpuo::launcher
