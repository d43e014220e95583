#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "common/ucx/endpoint.hpp"
#include "common/wire/message.hpp"

namespace dpuo::ucx {

// What the header of a channel's active message begins with. The rest of the header and then the
// payload are one run of frames.
struct Envelope {
  static constexpr size_t kBytes = 16;
  uint64_t cookie = 0;  // a secret of the session, since UCX lets anybody send
  uint32_t sender = 0;
  uint32_t sequence = 0;
  void fields(auto& io) { io(cookie, sender, sequence); }
};

// Our messages over active messages, in order, which UCX does not promise. What is queued between
// two flushes travels together.
class Channel {
 public:
  Channel(unsigned id, uint64_t cookie, uint32_t sender) : id_(id), next_out_{cookie, sender} {}

  template <class Message>
  void queue(const Message& message) {
    std::string_view payload;
    if constexpr (requires { message.payload; }) payload = message.payload;
    std::string& batch = batch_for(payload.size());
    write_head(batch, message, payload.size());
    batch += payload;
  }
  // Sends a message alone, without a copy of its payload, if nothing is queued and UCX has room.
  bool try_send(const auto& message, Endpoint& endpoint) {
    if (has_queued()) return false;
    header_.clear();
    wire::Writer{header_}(next_out_);
    write_head(header_, message, message.payload.size());
    if (!endpoint.try_send(id_, header_, message.payload)) return false;
    ++next_out_.sequence;
    return true;
  }
  [[nodiscard]] bool has_queued() const { return !batches_.empty(); }
  void flush(Endpoint& endpoint);
  // Whether UCX still needs progress to get flushed messages out.
  [[nodiscard]] bool sending() const { return in_flight_.use_count() > 1; }

  // Takes an arrival from the other end's channel. While no frame waits for next(), each is first
  // offered to `take_in_place`, which saves a copy, and returns whether it took it.
  void accept(const Envelope& envelope, const Arrival& arrival, const auto& take_in_place) {
    if (arrival.rendezvous) fail(Errc::protocol, "a control message came by rendezvous");
    const std::string_view first = arrival.header.substr(Envelope::kBytes);
    const std::string_view second(static_cast<const char*>(arrival.data), arrival.bytes);
    if (envelope.sequence != next_in_) return hold(envelope.sequence, first, second);
    unpack(first, second, take_in_place);
    while (const auto held = early_.extract(next_in_)) unpack(held.mapped(), {}, take_in_place);
  }
  std::optional<Frame> next() {
    if (inbox_.empty()) return std::nullopt;
    std::optional<Frame> frame = std::move(inbox_.front());
    inbox_.pop_front();
    return frame;
  }

 private:
  // Appends all of a frame but its payload.
  template <class Message>
  static void write_head(std::string& bytes, const Message& message, size_t payload_bytes) {
    wire::Writer writer(bytes);
    writer(Message::kType, uint32_t{0});
    const size_t body = bytes.size();
    writer(message);
    const auto length = static_cast<uint32_t>(bytes.size() - body + payload_bytes);
    std::memcpy(&bytes[body - sizeof length], &length, sizeof length);
  }

  std::string& batch_for(size_t payload_bytes);
  void hold(uint32_t sequence, std::string_view first, std::string_view second);
  void keep(const FrameView& frame);

  // If both parts hold bytes, `second` is the end of the last frame.
  void unpack(std::string_view first, std::string_view second, const auto& take_in_place) {
    ++next_in_;
    if (first.empty()) std::swap(first, second);
    while (!first.empty()) {
      const auto [type, length] = wire::decode<std::pair<uint16_t, uint32_t>>(first);
      first.remove_prefix(sizeof type + sizeof length);
      FrameView frame{type, first.substr(0, length), {}};
      first.remove_prefix(frame.head.size());
      if (frame.head.size() < length) frame.tail = std::exchange(second, {});
      if (frame.head.size() + frame.tail.size() != length) {
        fail(Errc::protocol, "a message of {} bytes came in another size", length);
      }
      if (!inbox_.empty() || !take_in_place(frame)) keep(frame);
    }
    if (!second.empty()) fail(Errc::protocol, "a payload came without its message");
  }

  unsigned id_;
  Envelope next_out_;
  std::vector<std::string> batches_;                            // each begins with its envelope
  std::string header_;                                          // of try_send(), kept for its room
  std::shared_ptr<char> in_flight_ = std::make_shared<char>();  // each send holds a copy
  uint32_t next_in_ = 0;
  std::map<uint32_t, std::string> early_;
  std::deque<Frame> inbox_;
};

}  // namespace dpuo::ucx
