#include "launcher/transport/channel.hpp"

namespace dpuo::launcher {

void Channel::send(const Envelope& envelope) {
  if (output_.size() > 4 * kMaxMessageBytes) fail(Errc::limit, "the peer has stopped reading");
  output_ += frame_bytes(to_frame(envelope));
  flush();
}

void Channel::flush() {
  while (sending()) {
    const size_t sent = stream_->write(output_);
    if (sent == 0) return;
    output_.erase(0, sent);
  }
}

std::optional<Envelope> Channel::receive() {
  std::array<char, 16384> chunk{};
  for (;;) {
    if (const auto frame = input_.next()) return frame->as<Envelope>();
    const size_t got = stream_->read(chunk);
    if (got == 0) return std::nullopt;
    input_.append({chunk.data(), got});
  }
}

}  // namespace dpuo::launcher
