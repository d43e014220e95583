#include "common/protocol/lifeline.hpp"

#include <poll.h>
#include <sys/socket.h>

#include "common/protocol/messages.hpp"

namespace dpuo {

void Lifeline::send(const Frame& frame) noexcept {
  try {
    send_frame(fd(), frame, std::chrono::seconds(0));
  } catch (const std::exception&) {
    // What the other end said before it closed can still be read.
    shutdown(fd(), SHUT_WR);
  }
}

std::optional<Frame> Lifeline::receive() {
  for (;;) {
    if (auto frame = frames_.next()) {
      heard_ = true;
      if (frame->type != Ping::kType) return frame;
      if (!frame->as<Ping>().answer) send(Ping{.answer = true});
    } else if (!open_) {
      fail(Errc::closed, "the connection closed");
    } else if (wait_for(fd(), POLLIN, std::chrono::seconds(0))) {
      open_ = frames_.read_from(fd());
    } else {
      return std::nullopt;
    }
  }
}

std::optional<Error> Lifeline::failure_there() {
  try {
    while (const auto frame = receive()) {
      if (frame->type != Failure::kType) continue;
      const auto failure = wire::decode<Failure>(frame->body);
      return Error(failure.code, failure.message);
    }
  } catch (const Error&) {
    return std::nullopt;  // it closed without a word
  }
  return std::nullopt;
}

void Lifeline::check_alive(Clock::time_point now) {
  if (std::exchange(heard_, false)) {
    pinged_ = false;
    since_ = now;
  } else if (pinged_ && now - since_ > kAnswerWithin) {
    fail(Errc::timeout, "no answer for {} s", (kPingAfter + kAnswerWithin).count());
  } else if (!pinged_ && now - since_ > kPingAfter) {
    send(Ping{});
    pinged_ = true;
    since_ = Clock::now();
  }
}

}  // namespace dpuo
