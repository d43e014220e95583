#include "daemon/server/gate.hpp"

#include <unistd.h>

#include <sys/resource.h>

#include <algorithm>

#include "common/sys/crypto.hpp"
#include "common/sys/log.hpp"
#include "common/sys/socket.hpp"
#include "common/ucx/context.hpp"

namespace dpuo::daemon {
namespace {

using namespace std::chrono_literals;

constexpr auto kHandshakeTime = 10s;
constexpr size_t kMaxVisitors = 2048;
constexpr int kAcceptsPerTurn = 32;
constexpr unsigned kRefusalsLoggedPerMinute = 10;

size_t visitor_limit() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return std::min<size_t>(kMaxVisitors, files.rlim_cur / 4);
}

void answer(const Fd& socket, const auto& message) {
  send_message(socket.get(), message, 0s);
}

}  // namespace

Gate::Gate(Poller& poller, Host& host, std::vector<Fd> listeners, Service self)
    : poller_(poller),
      host_(host),
      self_(std::move(self)),
      listeners_(std::move(listeners)),
      max_visitors_(visitor_limit()) {
  listen();
}

void Gate::listen() {
  paused_ = false;
  for (const Fd& listener : listeners_) {
    listening_.emplace_back(poller_, listener.get(), [this] { knocked_ = true; });
  }
}

bool Gate::progress() {
  const bool worked = knocked_ || readable_;
  if (std::exchange(readable_, false)) {
    visitors_.remove_if([&](Visitor& visitor) {
      return std::exchange(visitor.readable, false) && !serve(visitor);
    });
  }
  if (std::exchange(knocked_, false)) {
    for (const Fd& listener : listeners_) accept_from(listener.get());
  }
  return worked;
}

void Gate::tick() {
  if (paused_) listen();
  visitors_.remove_if(
      [](const Visitor& visitor) { return !visitor.readable && visitor.deadline.passed(); });
}

void Gate::accept_from(int listener) {
  for (int i = 0; i < kAcceptsPerTurn; ++i) {
    Fd socket = accept_connection(listener);
    if (!socket) {
      // The listener stays readable, and would keep us spinning.
      if (errno == EMFILE || errno == ENFILE) {
        log_warning("attach", "out of file descriptors; raise `ulimit -n` for the daemon");
        listening_.clear();
        paused_ = true;
      }
      return;
    }
    if (visitors_.size() >= max_visitors_) make_room();
    Visitor& visitor = visitors_.emplace_back();
    visitor.socket = std::move(socket);
    visitor.deadline = kHandshakeTime;
    visitor.watch.emplace(poller_, visitor.socket.get(),
                          [this, &visitor] { readable_ = visitor.readable = true; });
  }
}

// Drops the oldest of those that have come least far, so idle connections push out only each other.
void Gate::make_room() {
  const auto victim =
      std::min_element(visitors_.begin(), visitors_.end(),
                       [](const Visitor& a, const Visitor& b) { return a.awaited < b.awaited; });
  if (victim->awaited != Visitor::Awaited::join) visitors_.erase(victim);
}

// Whether the visitor stays.
bool Gate::serve(Visitor& visitor) {
  try {
    if (!visitor.frames.read_from(visitor.socket.get())) return false;
    if (const auto frame = visitor.frames.next()) handle(visitor, *frame);
    return static_cast<bool>(visitor.socket);
  } catch (const Error& error) {
    if (error.code() != Errc::busy) note_refusal(visitor, error.what());
    try {
      answer(visitor.socket, Failure{error.code(), error.what()});
    } catch (const Error&) {
      log_debug("attach", "a refused caller did not wait for the reason");
    }
    return false;
  }
}

void Gate::handle(Visitor& visitor, const Frame& frame) {
  using Awaited = Visitor::Awaited;
  if (visitor.awaited == Awaited::hello) {
    visitor.hello = frame.as<Hello>();
    const Challenge challenge{Versions::ours(), random_bytes(kKeyBytes)};
    visitor.digests = Digests(host_.key_for(visitor.hello), visitor.hello, challenge);
    visitor.awaited = Awaited::proof;
    answer(visitor.socket, challenge);
  } else if (visitor.awaited == Awaited::proof) {
    if (!secrets_equal(frame.as<Proof>().digest, visitor.digests.caller)) {
      fail(Errc::denied, "wrong secret: the daemon belongs to another job or user");
    }
    check_versions(Versions::ours(), visitor.hello.versions);
    answer(visitor.socket,
           Welcome{visitor.digests.daemon, self_, ucx::shared_memory_domain(), getpid()});
    if (visitor.hello.session != 0) {
      visitor.watch.reset();
      host_.admit_peer(visitor.socket, visitor.hello);
      return;
    }
    answer(visitor.socket, host_.means_towards(visitor.socket));
    // A rank now meets the other ranks, which takes as long as the slowest.
    visitor.awaited = Awaited::join;
    visitor.deadline = Deadline::never();
    visitor.frames = FrameBuffer();
  } else {
    auto join = frame.as<Join>();
    const std::string key = visitor.digests.masked(join.masked_key);
    visitor.watch.reset();
    host_.admit_rank(visitor.socket, key, std::move(join));
  }
}

// Rate-limited, so that a stranger cannot fill the log.
void Gate::note_refusal(const Visitor& visitor, const char* cause) {
  if (quiet_until_.passed()) {
    quiet_until_ = 1min;
    refusals_logged_ = 0;
  }
  if (++refusals_logged_ > kRefusalsLoggedPerMinute) return;
  log_warning("attach", "refused {}: {}", peer_address(visitor.socket.get()), cause);
}

}  // namespace dpuo::daemon
