#pragma once

#include <memory>

#include "common/protocol/lifeline.hpp"
#include "common/protocol/messages.hpp"
#include "common/ucx/channel.hpp"
#include "daemon/server/poller.hpp"

namespace dpuo::daemon {

class Session;

// A session's connection to a rank or to a peer: a lifeline, and a channel over UCX. Callbacks only
// relay notifications and wake() a link; the session then calls serve(). Any Error ends the
// session.
class Link {
 public:
  virtual ~Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  void queue(const auto& message) {
    if (closed()) return;
    channel_.queue(message);
    wake();
  }
  // For what is said again and again, and must not pile up for a suspended rank.
  void remind(const auto& message) {
    if (!channel_.sending()) queue(message);
  }
  void send(const Fragment& fragment);
  // Passes on a notification's fragment, for which the other end then owes a receipt.
  void forward(const Fragment& fragment);
  void arrive(const ucx::Envelope& envelope, const ucx::Arrival& arrival);
  void wake();
  // Notes the result of a UCX operation.
  bool succeeded(ucs_status_t status);

  void serve();
  // Twice a second, with a time from before the last poll.
  void tick(Clock::time_point now);

  // Ends all transfers, which the worker has then still to drain.
  virtual void disconnect() { endpoint_.reset(); }
  void report(const Failure& failure);
  // Whether it takes no more messages.
  [[nodiscard]] bool closed() const { return phase_ != Phase::open; }
  [[nodiscard]] bool has_hung_up() const;
  [[nodiscard]] virtual std::string name() const = 0;

 protected:
  Link(Session& session, unsigned channel_id);

  void attach(Fd socket, uint32_t events = EPOLLIN);
  void watch(uint32_t events);
  void detach();
  // Begins the orderly end that Quiet describes.
  void part();
  void close();
  void flush();
  // Throws that the other end is lost.
  [[noreturn]] void lost(const std::string& cause) const;
  [[noreturn]] void left_too_soon() const;

  virtual void on_socket(const Frame& frame) = 0;
  virtual void on_channel(const Frame& frame) = 0;
  // Runs after the messages of each turn.
  virtual void on_served() = 0;
  virtual void on_tick() {}
  // Those that must fall quiet.
  [[nodiscard]] virtual std::vector<ucx::Endpoint*> endpoints() const { return {endpoint_.get()}; }
  // Whether the other end must answer pings now.
  [[nodiscard]] virtual bool awaited() const { return false; }
  virtual void on_failure(const Error& error) { throw error; }

  Session& session_;
  std::unique_ptr<Lifeline> lifeline_;
  std::unique_ptr<ucx::Endpoint> endpoint_;
  uint64_t receipts_owed_ = 0;
  bool heard_quiet_ = false;

 private:
  enum class Phase : uint8_t { open, parting, closed };

  std::optional<Frame> receive(const std::optional<Clock::time_point>& check_at);
  void read_socket();
  void read_channel();
  void go_on_parting();
  bool relay(const FrameView& frame);

  ucx::Channel channel_;
  std::optional<Poller::Watch> watch_;
  std::optional<Clock::time_point> check_at_;
  ucs_status_t status_ = UCS_OK;
  bool awake_ = false;
  bool readable_ = false;
  Phase phase_ = Phase::open;
  size_t unflushed_ = 0;  // endpoints, while parting
  bool said_quiet_ = false;
};

}  // namespace dpuo::daemon
