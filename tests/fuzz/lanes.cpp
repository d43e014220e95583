// What a peer may send on the connection that carries calls.
#include "launcher/transport/lanes.hpp"

#include <csignal>

#include "common/sys/socket.hpp"
#include "launcher/protocol/call_messages.hpp"
#include "tests/fuzz/fuzz.hpp"

void dpuo::fuzz::run(std::string_view input) {
  using namespace launcher;  // NOLINT(google-build-using-namespace)
  using namespace std::chrono_literals;
  (void)signal(SIGPIPE, SIG_IGN);
  std::pair<Fd, Fd> ends = socket_pair();
  Lanes lanes(std::make_unique<Stream>(std::move(ends.first)), Lanes::Side::dpu, 60s,
              [](const Envelope& message) { check_codec_of<JoinWorkspace>(message.content); });
  const std::vector<Fd> program = lanes.add_call(0);
  write_all(program[2].get(), "output", 1s);
  // In pieces, so that a message may end anywhere.
  for (size_t piece = 5; !input.empty(); piece = piece % 4000 * 3 + 1) {
    write_all(ends.second.get(), input.substr(0, piece), 1s);
    input.remove_prefix(std::min(piece, input.size()));
    Poller poller;
    lanes.watch(poller);
    poller.run();
    lanes.check();
    require(lanes.calls() <= 1);
  }
}
