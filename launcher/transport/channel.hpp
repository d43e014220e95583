#pragma once

#include "launcher/protocol/agent_messages.hpp"
#include "launcher/transport/stream.hpp"

namespace dpuo::launcher {

// Envelopes over a Stream, without blocking. Not thread-safe.
class Channel {
 public:
  explicit Channel(std::unique_ptr<Stream> stream) : stream_(std::move(stream)) {}

  // Queues it and sends what can go now.
  void send(const Envelope& envelope);
  void flush();
  // The next one that has arrived whole.
  std::optional<Envelope> receive();

  [[nodiscard]] bool sending() const { return !output_.empty(); }
  [[nodiscard]] const Stream& stream() const { return *stream_; }
  // For another use, at a point where neither end has anything under way.
  std::unique_ptr<Stream> release() { return std::move(stream_); }

 private:
  std::unique_ptr<Stream> stream_;
  FrameBuffer input_;
  std::string output_;
};

}  // namespace dpuo::launcher
