#include "launcher/protocol/ask_launcher.hpp"

#include "launcher/protocol/resident.hpp"

namespace dpuo::launcher {
namespace {

std::vector<std::string> start_command(const std::string& program) {
  return {program, "launcher", "--detach"};
}

}  // namespace

void replace_other_launcher(const std::string& program) {
  if (!other_program_at(kLauncherSocket, program)) return;
  try {
    start_resident(start_command(program), std::chrono::seconds(3));
  } catch (const Error&) {
    return;  // whichever launcher has the socket gets the request
  }
}

Frame ask_launcher(const std::string& program, const Frame& request, Deadline deadline) {
  // Every request can be repeated, so a launcher that ends under it costs only a retry.
  for (int retries = 2;; --retries) {
    try {
      const Fd socket = connect_or_start(kLauncherSocket, start_command(program), deadline);
      send_frame(socket.get(), request, deadline);
      return receive_frame(socket.get(), deadline);
    } catch (const Error& error) {
      if (error.code() == Errc::closed && retries > 0) continue;
      fail(error.code(), "the launcher does not serve: {}", error.what());
    }
  }
}

}  // namespace dpuo::launcher
