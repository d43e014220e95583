#include "launcher/agent/relay.hpp"

#include <unistd.h>

#include "common/sys/error.hpp"
#include "common/sys/process.hpp"
#include "config/site/agent_config.hpp"
#include "launcher/protocol/poller.hpp"
#include "launcher/protocol/resident.hpp"

namespace dpuo::launcher {
namespace {

using namespace std::chrono_literals;

// False at the end of the input.
bool copy_some(int from, int to) {
  static std::array<char, 131072> chunk;
  const ssize_t got = read(from, chunk.data(), chunk.size());
  if (got > 0) write_all(to, {chunk.data(), static_cast<size_t>(got)}, 60s);
  return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR));
}

}  // namespace

void run_relay(const std::string& config_path) {
  std::vector<std::string> agent_argv{own_program(), "--on-demand"};
  if (!config_path.empty()) agent_argv.insert(agent_argv.end(), {"--config", config_path});
  const Fd agent = connect_or_start(sformat("{}/agent.sock", kAgentStateFolder), agent_argv, 30s);
  for (bool open = true; open;) {
    Poller poller;
    poller.watch(STDIN_FILENO, POLLIN,
                 [&] { open = copy_some(STDIN_FILENO, agent.get()) && open; });
    poller.watch(agent.get(), POLLIN,
                 [&] { open = copy_some(agent.get(), STDOUT_FILENO) && open; });
    poller.run();
  }
}

}  // namespace dpuo::launcher
