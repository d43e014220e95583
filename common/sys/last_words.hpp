#pragma once

#include <thread>

#include "common/sys/log.hpp"

// Once a task has been killed, srun drops the output that it has not read yet, and nothing tells a
// node how far it has read.
namespace dpuo {

// Call between a message and whatever may end its step.
inline void let_srun_read() {
  // An idle srun lags by up to 10 ms while the nodes connect; the rest is for a busy one.
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
}

// For a message after which the step may end.
inline void tell_last_words(std::string_view text) {
  tell_user(text);
  let_srun_read();
}

}  // namespace dpuo
