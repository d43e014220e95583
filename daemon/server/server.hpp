#pragma once

#include <deque>
#include <map>

#include "daemon/server/gate.hpp"
#include "daemon/server/session.hpp"
#include "daemon/server/startup.hpp"

namespace dpuo::daemon {

// The daemon's one thread: it polls briefly after work, then sleeps until a descriptor is ready.
class Server final : private Gate::Host {
 public:
  explicit Server(Startup startup);

  // Returns at SIGTERM or SIGINT, or when the agent hangs up.
  void run();

 private:
  // Peers that call after a session has failed still learn why.
  struct Epitaph {
    uint64_t session;
    std::string key;
    Failure failure;
  };

  std::string key_for(const Hello& hello) override;
  DaemonMeans means_towards(const Fd& socket) override;
  void admit_rank(Fd& socket, const std::string& session_key, Join join) override;
  void admit_peer(Fd& socket, const Hello& hello) override;

  bool progress(Clock::time_point now);
  bool progress(Session& session, Clock::time_point now);
  void sleep();
  void serve_agent();
  void send_counters();
  [[nodiscard]] const Epitaph& epitaph_of(uint64_t session) const;

  Resources resources_;
  uint64_t id_;
  Gate gate_;
  Fd signals_;
  Poller::Watch signal_watch_;
  Fd agent_;
  std::optional<Poller::Watch> agent_watch_;
  FrameBuffer agent_frames_;
  bool agent_spoke_ = false;
  bool stopping_ = false;
  std::map<uint64_t, std::unique_ptr<Session>> sessions_;
  std::deque<Epitaph> epitaphs_;
  Deadline next_tick_{std::chrono::seconds(0)};
};

}  // namespace dpuo::daemon
