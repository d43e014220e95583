#include "daemon/links/peer_link.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <cstring>

#include "common/sys/crypto.hpp"
#include "common/sys/log.hpp"
#include "common/sys/socket.hpp"
#include "daemon/server/session.hpp"

namespace dpuo::daemon {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxInlineBytes = 16 << 10;
// Grants for no more chunks than this may be many, and are better sent together.
constexpr uint64_t kShortFlowChunks = 4;
constexpr auto kConnectTime = Lifeline::kPingAfter + Lifeline::kAnswerWithin;

// Starts to connect and does not wait, not even for a name server.
Fd start_connecting(const Service& service) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string port = std::to_string(service.port);
  if (getaddrinfo(service.address.c_str(), port.c_str(), &hints, &found) != 0) {
    fail(Errc::invalid, "its address is not numeric");
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> address(found, freeaddrinfo);
  Fd fd(socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!fd ||
      (connect(fd.get(), address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)) {
    fail_errno("cannot connect");
  }
  const int on = 1;
  setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return fd;
}

}  // namespace

PeerLink::PeerLink(Session& session, uint32_t service)
    : Link(session, kPeerChannel), service_(service) {}

const Service& PeerLink::service() const {
  return session_.roster().services[service_];
}

std::string PeerLink::name() const {
  return sformat("the daemon on {} ({})", service().dpu,
                 host_port(service().address, service().port));
}

void PeerLink::need() {
  if (closed()) left_too_soon();
  if (state_ != State::idle) return;
  try {
    attach(start_connecting(service()), EPOLLOUT);
  } catch (const Error& error) {
    lost(error.what());
  }
  state_ = State::connection;
  dialled_ = true;
  up_by_ = kConnectTime;
}

void PeerLink::adopt(Fd& socket) {
  if (closed() || state_ >= State::address || (dialled_ && session_.own_service() < service_)) {
    fail(Errc::busy, "our calls crossed");
  }
  const WorkerAddress ours{session_.worker().address()};
  attach(std::move(socket));
  lifeline_->send(ours);
  state_ = State::address;
  dialled_ = false;
  up_by_ = kConnectTime;
}

void PeerLink::leave() {
  leaving_ = true;
  queue(Leave{chunks_sent_});
}

bool PeerLink::awaited() const {
  return state_ != State::up || leaving_ || closed() || receipts_owed_ > 0 ||
         session_.executor().needs(service_) || session_.mailbox().awaits(service_);
}

void PeerLink::on_failure(const Error& error) {
  if (!leaving_) throw error;
  close();
}

void PeerLink::on_socket(const Frame& frame) {
  if (state_ == State::up && leaving_ && frame.type == Quiet::kType) {
    heard_quiet_ = true;
    return part();
  }
  if (state_ == State::up && frame.type == Grant::kType) return on_channel(frame);
  // A Failure on a working link tells why the session ended elsewhere, and is passed on as it is.
  if (state_ == State::up) frame.expect(Done::kType);
  try {
    shake_hands(frame);
  } catch (const Error& error) {
    if (error.code() == Errc::closed) throw;
    if (error.code() != Errc::busy) {
      if (const auto cause = lifeline_->failure_there()) throw Error(*cause);
      lost(error.what());
    }
    detach();
    state_ = State::their_call;
  }
}

void PeerLink::shake_hands(const Frame& frame) {
  if (state_ == State::challenge) {
    const auto challenge = frame.as<Challenge>();
    check_versions(hello_.versions, challenge.versions);
    digests_ = Digests(session_.key(), hello_, challenge);
    lifeline_->send(Proof{digests_.caller});
    state_ = State::welcome;
  } else if (state_ == State::welcome) {
    const auto welcome = frame.as<Welcome>();
    if (!secrets_equal(welcome.digest, digests_.daemon) || welcome.service.id != service().id) {
      fail(Errc::denied, "another process answers at its address");
    }
    state_ = State::verdict;
  } else {
    endpoint_ =
        std::make_unique<ucx::Endpoint>(session_.worker(), frame.as<WorkerAddress>().worker);
    if (dialled_) lifeline_->send(WorkerAddress{session_.worker().address()});
    state_ = State::up;
    log_debug("peer", "connected to {}", name());
  }
}

void PeerLink::on_channel(const Frame& frame) {
  Executor& executor = session_.executor();
  if (frame.type == Offer::kType) {
    executor.take_offer(service_, frame.as<Offer>());
  } else if (frame.type == Announcement::kType) {
    if (!leaving_) session_.mailbox().take(service_, frame.as<Announcement>());
  } else if (frame.type == Grant::kType) {
    executor.take_grant(service_, frame.as<Grant>());
  } else if (frame.type == InlineChunk::kType) {
    const auto chunk = with_payload<InlineChunk>(frame.view());
    const auto landing = executor.land(service_, chunk.stream, chunk.index, chunk.payload.size());
    std::memcpy(landing.buffer.data(), chunk.payload.data(), chunk.payload.size());
    executor.finished(landing.chunk);
  } else {
    chunks_promised_ = frame.as<Leave>().chunks_sent;
  }
}

void PeerLink::on_served() {
  if (state_ == State::connection && wait_for(lifeline_->fd(), POLLOUT, 0s)) {
    watch(EPOLLIN);
    hello_ = {Versions::ours(), random_bytes(kKeyBytes), session_.id(), session_.own_service()};
    lifeline_->send(hello_);
    state_ = State::challenge;
  }
  if (state_ != State::up && up_by_.passed()) {
    lost(sformat("cannot connect within {} s", kConnectTime.count()));
  }
  // Our own sends must have completed too: closing would cancel them and fail their flows.
  if (chunks_promised_ == chunks_received_ && chunks_in_flight_ == 0) {
    if (receipts_owed_ > 0 || session_.executor().expects(service_) ||
        session_.mailbox().awaits(service_)) {
      left_too_soon();
    }
    // Its Leave can come before its address does.
    if (endpoint_) part();
  }
}

// Over TCP the channel shares a socket with our own chunks. Behind megabytes of those, a grant
// would make the two directions of an exchange take turns.
void PeerLink::send_grant(const Grant& grant) {
  if (grant.chunks > kShortFlowChunks && state_ == State::up && !closed() &&
      !session_.worker().context().uses_rdma() && wait_for(lifeline_->fd(), POLLOUT, 0s)) {
    flush();  // or the peer might begin to send before it has seen our own offers
    return lifeline_->send(grant);
  }
  queue(grant);
}

void PeerLink::count_sent(size_t bytes) {
  if (closed() || !endpoint_) left_too_soon();
  Resources& resources = session_.resources();
  if (service().dpu != resources.setup.dpu) resources.counters.network_bytes += bytes;
}

void PeerLink::send_beside_channel(const StreamId& stream, uint64_t index, Chunk& chunk,
                                   const auto& send) {
  ++chunks_sent_;
  ++chunks_in_flight_;
  chunk.header.reserve(sizeof(ChunkHeader));
  wire::Writer{chunk.header}(ChunkHeader{session_.cookie(), session_.own_service(), stream, index});
  send(chunk.header, [this, &chunk](ucs_status_t status) {
    --chunks_in_flight_;
    if (succeeded(status)) session_.executor().finished(chunk);
    if (chunks_promised_) wake();
  });
}

void PeerLink::send_chunk(const StreamId& stream, uint64_t index, std::span<const char> data,
                          Chunk& chunk) {
  count_sent(data.size());
  if (data.size() <= kMaxInlineBytes) {
    queue(InlineChunk{stream, index, {data.data(), data.size()}});
    session_.executor().finished(chunk);
    return;
  }
  send_beside_channel(stream, index, chunk, [&](std::string_view header, ucx::Completion done) {
    endpoint_->send(kPeerChunk, header, data, /*eager=*/false, std::move(done));
  });
}

void PeerLink::send_chunk(const StreamId& stream, uint64_t index, const ucx::HostRange& data,
                          Chunk& chunk) {
  count_sent(data.bytes);
  send_beside_channel(stream, index, chunk, [&](std::string_view header, ucx::Completion done) {
    endpoint_->send(kPeerChunk, header, data, std::move(done));
  });
}

void PeerLink::receive_chunk(const ChunkHeader& header, const ucx::Arrival& arrival) {
  if (closed() || !endpoint_) return;
  lifeline_->heard();
  Executor& executor = session_.executor();
  const auto landing = executor.land(service_, header.stream, header.index, arrival.bytes);
  const auto done = [this, chunk = &landing.chunk](ucs_status_t status) {
    if (!succeeded(status)) return;
    session_.executor().finished(*chunk);
    ++chunks_received_;
    if (chunks_promised_) wake();
  };
  // Without a rendezvous the bytes are in our memory already.
  if (const auto host =
          arrival.rendezvous ? Executor::land_unstaged(landing.chunk) : std::nullopt) {
    session_.worker().fetch(arrival, *host, done);
  } else {
    session_.worker().fetch(arrival, landing.buffer, done);
  }
}

}  // namespace dpuo::daemon
