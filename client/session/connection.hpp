#pragma once

#include <deque>

#include "client/memory/memory_service.hpp"
#include "common/protocol/lifeline.hpp"
#include "common/ucx/channel.hpp"
#include "config/job/rank_setup.hpp"

namespace dpuo::client {

// A rank's connection to its daemon. Every error from it names the DPU.
class Connection {
 public:
  // Connects, proves the secret, and learns what the two ends may use. UCX opens nothing yet.
  explicit Connection(RankEndpoint endpoint);

  // Enters the session, and finds the best way for the daemon into our memory.
  void join(const std::string& session_key, uint32_t rank, const Roster& roster);

  // Takes in what UCX has brought, and returns whether that was anything.
  bool progress();
  // Reads the socket and, if `waiting`, watches for silence. It throws only once the daemon can no
  // longer touch our memory; if that stays open while `exposed`, it ends the process.
  void check_daemon(bool waiting, bool exposed);
  // Has the daemon end the session; check_daemon() then throws.
  void give_up(const std::string& cause);
  // From now on a silent daemon that shares our memory is ended in place of this process.
  void outlive_silence();

  void queue(const auto& message) { channel_->queue(message); }
  bool try_send(const Fragment& fragment) { return channel_->try_send(fragment, *control_); }
  void flush();
  [[nodiscard]] bool sending() const { return channel_->sending(); }
  std::optional<Frame> next() { return channel_->next(); }

  // Offers frames to `take` from within progress(), as Channel::accept() describes.
  void offer_frames(std::function<bool(const FrameView&)> take) {
    take_in_place_ = std::move(take);
  }

  // Whether events() will become readable at the next event of UCX.
  bool arm() { return worker_->arm(); }
  // An epoll set with the worker's events, to which others may be added.
  [[nodiscard]] int events() const { return events_.get(); }
  [[nodiscard]] int socket() const { return lifeline_->fd(); }
  [[nodiscard]] const MemoryService& memory() const { return *memory_; }
  [[nodiscard]] bool direct() const { return memory_->path() != MemoryPath::thread; }
  [[nodiscard]] const std::string& host() const { return endpoint_.host; }
  [[nodiscard]] std::string local_address() const;
  [[nodiscard]] const Service& service() const { return welcome_.service; }
  // That both this rank and its daemon may use.
  [[nodiscard]] ucx::Transports transports() const { return transports_; }
  [[nodiscard]] bool daemon_avoids_staging() const { return daemon_means_.avoids_staging; }

 private:
  void shake_hands();
  void open_channel(const std::string& session_key, uint32_t rank, const Roster& roster);
  void choose_memory_path();
  bool open_memory(MemoryPath path);
  bool probe_unaided();
  bool end_daemon();
  bool probe_unstaged();
  void fall_quiet();
  Frame answer(bool helping);
  [[nodiscard]] std::string name() const;

  RankEndpoint endpoint_;
  Digests digests_;
  Versions versions_;
  Welcome welcome_;
  DaemonMeans daemon_means_;
  std::string interface_;  // that leads to the daemon
  ucx::Transports transports_ = 0;
  std::optional<Lifeline> lifeline_;
  std::shared_ptr<const ucx::Context> network_;
  std::optional<ucx::Channel> channel_;
  std::function<bool(const FrameView&)> take_in_place_;
  Fd events_;
  std::optional<ucx::Worker> worker_;
  std::optional<ucx::Endpoint> control_;
  std::optional<MemoryService> memory_;
  Fd daemon_process_;
  bool daemon_imports_ = false;
  bool gave_up_ = false;
};

}  // namespace dpuo::client
