#include "config/job/launcher_call.hpp"

#include <thread>

#include "common/sys/log.hpp"
#include "common/sys/socket.hpp"
#include "common/text/text.hpp"
#include "config/job/node_setup.hpp"

namespace dpuo {

Frame call_launcher(const std::string& socket, const Frame& request,
                    std::chrono::seconds answer_time, Fd* kept) {
  using namespace std::chrono_literals;
  // Counted, not timed, so that a caller that was suspended still has its tries.
  constexpr int kTries = 50;
  for (int tries = 1;; ++tries) {
    try {
      Fd connection = unix_connect(socket, 5s);
      send_frame(connection.get(), request, 5s);
      Frame answer = receive_frame(connection.get(), answer_time);
      if (kept != nullptr) *kept = std::move(connection);
      return answer;
    } catch (const Error& error) {
      const bool may_pass = error.code() == Errc::closed || error.code() == Errc::unreachable;
      if (!may_pass || tries == kTries) {
        fail(error.code(), "the launcher does not answer: {}", error.what());
      }
    }
    std::this_thread::sleep_for(100ms);
  }
}

void tell_usage(ProgramUsage usage) {
  const uint64_t job = parse_number(get_variable("SLURM_JOB_ID").value_or("")).value_or(0);
  if (job == 0 || job > UINT32_MAX) return;
  usage.name.resize(std::min(usage.name.size(), kMaxProgramNameBytes));
  try {
    const Deadline deadline(std::chrono::seconds(2));
    const Fd connection = unix_connect(kStartSocket, deadline);
    send_message(connection.get(), TellUsage{static_cast<uint32_t>(job), usage}, deadline);
    receive_frame(connection.get(), deadline).expect(Done::kType);
  } catch (const Error& error) {
    log_debug("usage", "not recorded: {}", error.what());
  }
}

}  // namespace dpuo
