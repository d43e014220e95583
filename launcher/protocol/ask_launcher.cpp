#include "launcher/protocol/ask_launcher.hpp"

#include "common/sys/version.hpp"
#include "launcher/protocol/resident.hpp"

namespace dpuo::launcher {
namespace {

Frame exchange(const std::string& program, const Frame& request, Deadline deadline) {
  // Every request can be repeated, so a launcher that ends under it costs only a retry.
  for (int retries = 2;; --retries) {
    try {
      const Fd socket =
          connect_or_start(kLauncherSocket, {program, "launcher", "--detach"}, deadline);
      send_frame(socket.get(), request, deadline);
      return receive_frame(socket.get(), deadline);
    } catch (const Error& error) {
      if (error.code() == Errc::closed && retries > 0) continue;
      fail(error.code(), "the launcher does not serve: {}", error.what());
    }
  }
}

}  // namespace

Frame ask_launcher(const std::string& program, const Frame& request, Deadline deadline) {
  Frame answer = exchange(program, request, deadline);
  if (answer.type != Failure::kType) return answer;
  // A launcher that holds jobs outlives an upgrade.
  const auto failure = wire::decode<Failure>(answer.body);
  if (failure.code == Errc::version && failure.message.starts_with("the launcher, of release")) {
    fail(Errc::version,
         "{} from release {}; it makes way for the installed one when the node's other offloading "
         "jobs have ended",
         failure.message, release_version());
  }
  return answer;
}

}  // namespace dpuo::launcher
