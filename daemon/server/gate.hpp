#pragma once

#include <list>
#include <optional>

#include "common/protocol/messages.hpp"
#include "daemon/server/poller.hpp"

namespace dpuo::daemon {

// Accepts connections and lets through those that prove a key. Until then a connection can cost
// only a descriptor and a few KiB, for a few seconds, and never makes the daemon wait.
class Gate {
 public:
  // Any of these may throw an Error, which the caller gets as a Failure.
  class Host {
   public:
    virtual ~Host() = default;
    // The key that this caller must prove.
    virtual std::string key_for(const Hello& hello) = 0;
    virtual DaemonMeans means_towards(const Fd& socket) = 0;
    // These move from `socket` when they succeed.
    virtual void admit_rank(Fd& socket, const std::string& session_key, Join join) = 0;
    virtual void admit_peer(Fd& socket, const Hello& hello) = 0;
  };

  Gate(Poller& poller, Host& host, std::vector<Fd> listeners, Service self);

  // Whether anything happened.
  bool progress();
  void tick();
  [[nodiscard]] bool empty() const { return visitors_.empty() && !paused_; }

 private:
  struct Visitor {
    enum class Awaited { hello, proof, join };
    Fd socket;
    std::optional<Poller::Watch> watch;
    FrameBuffer frames{kMaxHandshakeBytes};
    Deadline deadline = Deadline::never();
    Awaited awaited = Awaited::hello;
    bool readable = false;
    Hello hello;
    Digests digests;
  };

  void listen();
  void accept_from(int listener);
  void make_room();
  bool serve(Visitor& visitor);
  void handle(Visitor& visitor, const Frame& frame);
  void note_refusal(const Visitor& visitor, const char* cause);

  Poller& poller_;
  Host& host_;
  Service self_;
  std::vector<Fd> listeners_;
  std::list<Poller::Watch> listening_;
  std::list<Visitor> visitors_;
  size_t max_visitors_;
  bool knocked_ = false;
  bool readable_ = false;
  bool paused_ = false;
  unsigned refusals_logged_ = 0;
  Deadline quiet_until_{std::chrono::seconds(0)};
};

}  // namespace dpuo::daemon
