#pragma once

#include "common/sys/error.hpp"
#include "common/sys/fd.hpp"
#include "common/wire/message.hpp"

namespace dpuo {

// The socket beside a UCX connection. It carries set-up, errors and some grants, and tells whether
// the other end is alive: it closes when that process dies, and falls silent when it freezes or is
// cut off.
class Lifeline {
 public:
  static constexpr std::chrono::seconds kPingAfter{1};
  static constexpr std::chrono::seconds kAnswerWithin{6};

  explicit Lifeline(Fd socket) : socket_(std::move(socket)) {}

  [[nodiscard]] int fd() const { return socket_.get(); }

  // Never blocks. Messages are few and small, so a full socket counts as a closed one.
  void send(const Frame& frame) noexcept;
  void send(const auto& message) { send(to_frame(message)); }

  // The next message other than a ping, if one has come. Throws Errc::closed at the end.
  std::optional<Frame> receive();

  // For when we give up: why the other end did so first, if it has told. Drops other messages.
  std::optional<Error> failure_there();

  // Notes a sign of life that came another way.
  void heard() { heard_ = true; }

  // Call it regularly while waiting for the other end, with a time taken before the last receive():
  // then our own suspension never looks like their silence. Throws Errc::timeout.
  void check_alive(Clock::time_point now);

 private:
  Fd socket_;
  FrameBuffer frames_;
  bool open_ = true;
  bool heard_ = true;
  bool pinged_ = false;
  Clock::time_point since_;  // the last sign of life, or the ping
};

}  // namespace dpuo
