#include "launcher/host/keeper.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "common/sys/file.hpp"
#include "common/sys/log.hpp"
#include "common/sys/process.hpp"
#include "common/sys/socket.hpp"
#include "config/job/node_setup.hpp"
#include "launcher/protocol/ask_launcher.hpp"
#include "launcher/protocol/resident.hpp"

namespace dpuo::launcher {

using namespace std::chrono_literals;

namespace {

// The folder also holds a socket.
bool has_jobs() {
  return std::ranges::any_of(list_folder(kJobsFolder),
                             [](const std::string& name) { return !name.starts_with('.'); });
}

}  // namespace

void Keeper::ensure() {
  if (pid_ != 0 && waitpid(pid_, nullptr, WNOHANG) == 0) return;
  pid_ = 0;
  std::pair<Fd, Fd> ends = socket_pair();
  pid_ = spawn({.argv = {own_program(), "keeper"}, .fds = {ends.second.get(), -1, -1, -1}});
  lifeline_ = std::move(ends.first);
}

void run_keeper() {
  // A name of its own, so that killing the launcher by name spares it.
  prctl(PR_SET_NAME, "dpuo-keeper");
  Deadline earliest = 500ms;  // keeps a launcher that crashes at start from spinning
  wait_for(STDIN_FILENO, POLLIN, Deadline::never());
  // The dying launcher's socket may accept connections for a moment, so only an answer counts.
  for (int tries = 10; tries > 0 && has_jobs(); --tries) {
    std::this_thread::sleep_until(std::exchange(earliest, 2s).at());
    try {
      ask_launcher(own_program(), to_frame(Done{}), 5s).expect(Done::kType);
      return;
    } catch (const Error& error) {
      log_to("launcher.log");
      log_error("keeper", "{}", error.what());
    }
  }
}

}  // namespace dpuo::launcher
