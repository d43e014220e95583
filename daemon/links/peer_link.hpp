#pragma once

#include "daemon/engine/executor.hpp"
#include "daemon/links/link.hpp"

namespace dpuo::daemon {

// The connection to another daemon of the session. Either side dials when it first needs it; if
// both do, the call of the lower service index stands.
class PeerLink final : public Link {
 public:
  PeerLink(Session& session, uint32_t service);

  // Dials, unless the link is up or on its way.
  void need();
  // Takes the peer's call, or throws Errc::busy if ours stands.
  void adopt(Fd& socket);
  // Says goodbye. The link closes once the peer has all that we sent.
  void leave();

  void send_grant(const Grant& grant);
  void send_chunk(const StreamId& stream, uint64_t index, std::span<const char> data, Chunk& chunk);
  void send_chunk(const StreamId& stream, uint64_t index, const ucx::HostRange& data, Chunk& chunk);
  void receive_chunk(const ChunkHeader& header, const ucx::Arrival& arrival);

  [[nodiscard]] std::string name() const override;

 private:
  // What we wait for.
  enum class State { idle, connection, challenge, welcome, verdict, their_call, address, up };

  void on_socket(const Frame& frame) override;
  void on_channel(const Frame& frame) override;
  void on_served() override;
  [[nodiscard]] bool awaited() const override;
  void on_failure(const Error& error) override;
  void count_sent(size_t bytes);
  void send_beside_channel(const StreamId& stream, uint64_t index, Chunk& chunk, const auto& send);
  void shake_hands(const Frame& frame);
  [[nodiscard]] const Service& service() const;

  uint32_t service_;
  State state_ = State::idle;
  bool dialled_ = false;
  Deadline up_by_ = Deadline::never();
  Hello hello_;
  Digests digests_;
  uint64_t chunks_sent_ = 0;
  uint64_t chunks_in_flight_ = 0;
  uint64_t chunks_received_ = 0;
  std::optional<uint64_t> chunks_promised_;  // by the peer's Leave
  bool leaving_ = false;
};

}  // namespace dpuo::daemon
