#include "launcher/cli/remote.hpp"

#include <sys/wait.h>

#include "common/sys/error.hpp"
#include "common/sys/socket.hpp"
#include "common/text/text.hpp"

namespace dpuo::launcher {

namespace {

RemoteResult run_ssh(const std::string& host, const std::vector<std::string>& argv,
                     Deadline deadline, int input, int output) {
  constexpr int kSshFailed = 255;
  try {
    const std::string ssh = find_program("ssh", get_variable("PATH").value_or(kSystemPath));
    const CommandResult result = run_command(
        {.argv = {ssh, "-T", "-oBatchMode=yes", "-oLogLevel=ERROR", "--", host, shell_words(argv)},
         .environment = own_environment(),
         .fds = {input, output, -1, -1}},
        deadline);
    const int status = result.status.value_or(-1);
    const int code = WIFEXITED(status) ? WEXITSTATUS(status) : kSshFailed;
    return {code != kSshFailed, code, std::string(trim(result.output))};
  } catch (const Error& error) {
    return {.output = error.what()};
  }
}

}  // namespace

RemoteResult run_remote(const std::string& host, const std::vector<std::string>& argv,
                        Deadline deadline, std::string_view input) {
  try {
    std::pair<Fd, Fd> feed = socket_pair();
    write_all(feed.first.get(), input, deadline);
    feed.first.reset();
    return run_ssh(host, argv, deadline, feed.second.get(), -1);
  } catch (const Error& error) {
    return {.output = error.what()};
  }
}

RemoteResult run_remote(const std::string& host, const std::vector<std::string>& argv,
                        Deadline deadline, Fd socket) {
  return run_ssh(host, argv, deadline, socket.get(), socket.get());
}

}  // namespace dpuo::launcher
