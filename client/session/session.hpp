#pragma once

#include <condition_variable>
#include <mutex>

#include "client/memory/own_block.hpp"
#include "client/session/notifier.hpp"
#include "client/session/wire_up.hpp"
#include "common/sys/spin.hpp"

namespace dpuo::client {

class Session;

enum class Starts : uint8_t { once, many };
// Of a send. See Start::replaces.
enum class Sending : uint8_t { in_step, replacement };

// An operation that is checked and registered, so that starting it costs one message. It must not
// outlive its session. Its runs may outlive it.
class Prepared {
 public:
  ~Prepared();
  Prepared(const Prepared&) = delete;
  Prepared& operator=(const Prepared&) = delete;

  // False if this rank has nothing for the daemon, which then never hears of the operation.
  [[nodiscard]] bool needs_daemon() const { return windows_ != nullptr; }

 private:
  friend Session;
  explicit Prepared(Session& session) : session_(session) {}
  void await_device_copies() const;

  Session& session_;
  Prepare message_;
  bool known_to_daemon_ = false;
  std::shared_ptr<const Windows> windows_;
  std::optional<OwnBlock> own_block_;
};

// One rank's session, on which the C API and the MPI interposer are built. Any thread may call its
// public functions. Errors are exceptions; the session's own failure ends its requests as lost.
class Session {
 public:
  explicit Session(const dpuo_bootstrap& bootstrap);
  ~Session();
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // All members give the same list and tag. Nothing for the group of all ranks.
  [[nodiscard]] Group make_group(std::vector<uint32_t> members, std::optional<uint64_t> tag) const;
  void forget_group(const Group& group);

  // A message needs no group. `owner` is kept for as long as the daemon may use the buffers.
  // Throws Errc::limit if they cannot be registered.
  std::unique_ptr<Prepared> prepare(Group* group, Description description, Starts starts,
                                    std::shared_ptr<const void> owner = nullptr);
  // The operation is on its way when this returns.
  RequestPtr start(Prepared& prepared, const OperationId& id, Sending sending = Sending::in_step);
  // The same, with a second operation by which the ranks learn that the first has landed
  // everywhere.
  RequestPtr start_confirmed(Prepared& prepared, Prepared& confirmation, const OperationId& id);
  // For a pending message: see Inquiry. The answer shows in the request.
  void inquire(Request& request, bool withdraw);
  // Withdraws every message, and waits for those that are moving.
  void withdraw_messages();

  RequestPtr notify(std::span<const uint32_t> destinations, uint32_t type, std::string_view data);
  void set_handler(uint32_t type, Notifier::Handler handler);
  RankCounters counters();
  // The latest reminders that progress() has taken in.
  std::deque<Overdue> take_overdue();

  // Takes in what has come, and runs handlers.
  void progress();
  void wait(const Request& request, Deadline deadline);
  // Ends the session for all ranks, and returns when it has failed here.
  void give_up(const std::string& cause);
  // See Connection::outlive_silence().
  void outlive_silence() { connection_.outlive_silence(); }
  // Whether fd() will become readable at the next event.
  bool arm();

  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] const Error& failure() const { return *failure_; }
  [[nodiscard]] size_t pending_operations() const { return pending_count_; }

  [[nodiscard]] int fd() const { return connection_.events(); }
  [[nodiscard]] uint32_t rank() const { return rank_; }
  [[nodiscard]] const Roster& roster() const { return wired_.roster; }
  // By world rank. Hosts are numbered from 0.
  [[nodiscard]] const std::vector<uint32_t>& host_of() const { return wired_.host_of; }
  // 32 bytes, the same on this session's ranks, and unknown outside the session.
  [[nodiscard]] const std::string& ranks_key() const { return wired_.ranks_key; }
  // The numeric address from which this rank reaches its daemon.
  [[nodiscard]] std::string local_address() const { return connection_.local_address(); }
  [[nodiscard]] bool has_direct_path() const { return connection_.direct(); }
  [[nodiscard]] bool avoids_staging() const { return connection_.memory().exporting(); }
  [[nodiscard]] const MemoryService& memory() const { return connection_.memory(); }

 private:
  friend Prepared;
  using Lock = std::unique_lock<std::mutex>;

  void open_descriptors(const Connection& connection);
  void tell_daemon(Prepared& prepared);
  void make_room(size_t operations);
  RequestPtr queue_start(Prepared& prepared, Start start);
  void release(const Prepared& prepared);
  bool advance();
  bool take_notification(const FrameView& frame);
  void handle(const Frame& frame);
  void fail_all(const Error& error);
  void run_handlers(Lock& lock);
  void send_now(Lock& lock);
  void wait_until(Lock& lock, Deadline deadline, bool with_handlers, const auto& condition);
  bool prepare_to_sleep();
  void wake_sleepers();
  void run_timer();
  [[nodiscard]] bool waiting() const;
  void throw_if_failed() const;

  Fd wake_;  // opened while wired_ is made
  Fd timer_;
  WiredUp wired_;
  Connection& connection_;
  uint32_t rank_;
  Notifier notifier_;

  std::mutex mutex_;
  std::unordered_map<uint64_t, RequestPtr> pending_;  // by ticket
  std::atomic<size_t> pending_count_ = 0;
  size_t prepared_count_ = 0;  // that the daemon keeps
  uint64_t last_number_ = 0;   // of a handle or a ticket
  RankCounters counters_;
  std::deque<Overdue> overdue_;
  uint64_t questions_ = 0;  // for counters
  uint64_t answers_ = 0;
  std::optional<Error> failure_;
  std::atomic<bool> failed_ = false;
  bool leaving_ = false;
  bool in_handler_ = false;

  // One waiting thread sleeps on the descriptor, and the others on the condition.
  Spin spin_{std::chrono::microseconds(30), std::chrono::milliseconds(1)};
  std::condition_variable changed_;
  bool has_sleeper_ = false;
  bool armed_ = false;  // the program may be asleep on the descriptor
  bool timer_runs_ = false;
  Clock::time_point next_check_;
};

}  // namespace dpuo::client
