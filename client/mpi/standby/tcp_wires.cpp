#include "client/mpi/standby/tcp_wires.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "common/sys/crypto.hpp"
#include "common/sys/socket.hpp"

namespace dpuo::mpi {
namespace {

constexpr std::chrono::seconds kGreetingTime{10};
constexpr size_t kMaxStrangers = 64;  // further callers wait in the kernel's queue
constexpr size_t kMaxCauseBytes = 1024;

// The caller sends a nonce, the other end its own and a proof, and the caller its proof. The answer
// to that is Done.
struct Greeting {
  static constexpr uint16_t kType = 467;
  std::string nonce;
  std::string proof;
  uint32_t rank = 0;
  std::string cause;
  void fields(auto& io) { io(nonce, proof, rank, cause); }
};

}  // namespace

TcpWires::TcpWires(uint32_t rank, std::string key, const std::string& host)
    : rank_(rank),
      key_(std::move(key)),
      listener_(tcp_listen(host, 0)),
      wake_(checked_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {
  host.copy(address_.host.data(), address_.host.size() - 1);
  address_.port = local_port(listener_.get());
}

std::string TcpWires::proof(char role, uint32_t rank, const std::string& nonces) const {
  return hmac_sha256(key_, wire::encode(role, rank, nonces));
}

void TcpWires::wake() {
  eventfd_write(wake_.get(), 1);
}

void TcpWires::close() {
  listener_.reset();
  incoming_.clear();
}

void TcpWires::call(uint32_t to, const std::string& cause) {
  const std::lock_guard lock(mutex_);
  cause_ = cause.substr(0, kMaxCauseBytes);
  outgoing_.try_emplace(to);
  wake();
}

void TcpWires::send(uint32_t to, const Frame& frame) {
  const std::string bytes = frame_bytes(frame);
  const std::lock_guard lock(mutex_);
  std::string& unsent = outgoing_[to].unsent;
  if (unsent.empty()) wake();
  unsent += bytes;
  unsent_ += bytes.size();
}

// The other's kernel accepts it, so two ranks that call each other do not wait for each other.
void TcpWires::connect(uint32_t to, Outgoing& wire) {
  const Address& there = addresses_.at(to);
  try {
    wire.socket = tcp_connect(there.host.data(), there.port, kGreetingTime);
    wire.answers = FrameBuffer(kMaxGreetingBytes);
    wire.nonce = random_bytes(kKeyBytes);
    send_message(wire.socket.get(), Greeting{wire.nonce}, kGreetingTime);
  } catch (const Error& error) {
    fail(error.code(), "cannot reach rank {} at {}: {}", to,
         host_port(there.host.data(), there.port), error.what());
  }
}

void TcpWires::read_answers(uint32_t to, Outgoing& wire) {
  if (!wire.answers.read_from(wire.socket.get())) {
    if (wire.is_open) fail(Errc::closed, "rank {} has gone", to);
    return wire.socket.reset();  // we were suspended for too long, and call again
  }
  while (const std::optional<Frame> frame = wire.answers.next()) {
    if (wire.nonce.empty()) {
      frame->expect(Done::kType);
      wire.is_open = true;
      continue;
    }
    const auto answer = frame->as<Greeting>();
    const std::string nonces = std::exchange(wire.nonce, {}) + answer.nonce;
    if (!secrets_equal(answer.proof, proof('a', to, nonces))) {
      fail(Errc::denied, "what answers in place of rank {} does not know the session's key", to);
    }
    const std::lock_guard lock(mutex_);
    send_message(wire.socket.get(), Greeting{{}, proof('c', rank_, nonces), rank_, cause_},
                 kGreetingTime);
  }
}

void TcpWires::write_some(uint32_t to, Outgoing& wire) {
  const std::lock_guard lock(mutex_);
  const ssize_t sent = ::send(wire.socket.get(), wire.unsent.data(), wire.unsent.size(),
                              MSG_NOSIGNAL | MSG_DONTWAIT);
  if (sent < 0 && errno != EAGAIN) fail_errno("cannot send to rank {}", to);
  if (sent <= 0) return;
  wire.unsent.erase(0, sent);
  unsent_ -= sent;
  if (wire.unsent.empty()) wire.unsent.shrink_to_fit();
}

void TcpWires::greet(Incoming& wire, const Frame& frame) {
  const auto greeting = frame.as<Greeting>();
  const std::chrono::seconds at_once{0};
  if (wire.nonces.empty()) {
    const std::string nonce = random_bytes(kKeyBytes);
    wire.nonces = greeting.nonce + nonce;
    return send_message(wire.socket.get(), Greeting{nonce, proof('a', rank_, wire.nonces)},
                        at_once);
  }
  if (!secrets_equal(greeting.proof, proof('c', greeting.rank, wire.nonces))) {
    fail(Errc::denied, "wrong key");
  }
  send_message(wire.socket.get(), Done{}, at_once);
  wire.rank = greeting.rank;
  wire.frames = FrameBuffer();
  heard_cause_ = greeting.cause;
}

// Returns whether the connection stays. One that closes is missed by whoever has more to say on
// ours.
bool TcpWires::read(Incoming& wire, const Listener& listener) {
  if (!wire.frames.read_from(wire.socket.get())) return false;
  if (wire.rank) {
    while (const std::optional<Frame> frame = wire.frames.next())
      listener.on_frame(*wire.rank, *frame);
    return true;
  }
  try {
    if (const std::optional<Frame> frame = wire.frames.next()) greet(wire, *frame);
  } catch (const Error&) {
    return false;  // a stranger
  }
  if (wire.rank) listener.on_call(heard_cause_);
  return true;
}

void TcpWires::exchange(Deadline deadline, const Listener& listener) {
  incoming_.remove_if([](const Incoming& wire) { return !wire.rank && wire.deadline.passed(); });
  const size_t strangers =
      std::ranges::count_if(incoming_, [](const Incoming& wire) { return !wire.rank; });
  std::vector<pollfd> watched{{wake_.get(), POLLIN, 0},
                              {strangers < kMaxStrangers ? listener_.get() : -1, POLLIN, 0}};
  for (const Incoming& wire : incoming_) watched.push_back({wire.socket.get(), POLLIN, 0});

  std::vector<std::tuple<uint32_t, Outgoing*, bool>> outgoing;
  {
    const std::lock_guard lock(mutex_);
    for (auto& [to, wire] : outgoing_)
      outgoing.emplace_back(to, &wire, wire.is_open && !wire.unsent.empty());
  }
  for (const auto& [to, wire, has_bytes] : outgoing) {
    if (!wire->socket) connect(to, *wire);
    watched.push_back(
        {wire->socket.get(), static_cast<short>(has_bytes ? POLLIN | POLLOUT : POLLIN), 0});
  }
  if (poll(watched.data(), watched.size(), deadline.poll_ms()) <= 0) return;

  eventfd_t ignored = 0;
  eventfd_read(wake_.get(), &ignored);
  auto event = watched.begin() + 2;
  for (auto wire = incoming_.begin(); wire != incoming_.end(); ++event) {
    wire = event->revents == 0 || read(*wire, listener) ? std::next(wire) : incoming_.erase(wire);
  }
  for (const auto& [to, wire, has_bytes] : outgoing) {
    if ((event->revents & POLLOUT) != 0) write_some(to, *wire);
    if (((event++)->revents & ~POLLOUT) != 0) read_answers(to, *wire);
  }
  if (watched[1].revents == 0) return;
  Fd socket = accept_connection(listener_.get());
  if (!socket && (errno == EMFILE || errno == ENFILE)) fail_errno("cannot accept a rank's call");
  if (socket) incoming_.push_back({.socket = std::move(socket), .deadline = kGreetingTime});
}

}  // namespace dpuo::mpi
