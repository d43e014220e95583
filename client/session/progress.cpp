// The half of Session that takes in the daemon's messages and waits for them.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include "client/session/session.hpp"
#include "common/sys/log.hpp"

namespace dpuo::client {
namespace {

using namespace std::chrono_literals;

constexpr auto kCheckInterval = 250ms;  // of the daemon's health
constexpr size_t kMaxOverdue = 1024;

// The precise clock would take a quarter of each turn of a polling rank.
Clock::time_point coarse_now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return Clock::time_point(std::chrono::seconds(time.tv_sec) +
                           std::chrono::nanoseconds(time.tv_nsec));
}

}  // namespace

Session::~Session() {
  try {
    Lock lock(mutex_);
    leaving_ = true;
    if (!failed_) connection_.queue(Leave{});
    // The daemon answers by closing the socket, once it has let go of our memory.
    wait_until(lock, Deadline::never(), false, [] { return false; });
  } catch (const std::exception& error) {
    log_debug("attach", "cannot take leave of the daemon: {}", error.what());
  }
  connection_.offer_frames(nullptr);  // it outlives the notifier
}

bool Session::waiting() const {
  return !pending_.empty() || notifier_.sending() || answers_ < questions_ || leaving_ ||
         connection_.sending();
}

// Returns whether anything happened. A failure goes to the requests, not to the caller.
bool Session::advance() {
  if (failure_) return false;
  bool worked = false;
  try {
    worked = connection_.progress();
    while (const auto frame = connection_.next()) {
      handle(*frame);
      worked = true;
    }
    connection_.flush();
  } catch (const std::exception& error) {
    connection_.give_up(error.what());
  }
  // Completions that have come count, even if the daemon has failed since.
  if (!worked && coarse_now() >= next_check_) {
    next_check_ = coarse_now() + kCheckInterval / 2;
    try {
      connection_.check_daemon(waiting(), !pending_.empty());
    } catch (const Error& error) {
      fail_all(error);
      worked = true;
    }
  }
  if (worked) wake_sleepers();
  return worked;
}

// Returns whether the frame is part of a notification. A callback of UCX may call it.
bool Session::take_notification(const FrameView& frame) {
  if (frame.type == Fragment::kType) {
    if (!leaving_) notifier_.take(with_payload<Fragment>(frame));
  } else if (frame.type == Receipt::kType) {
    notifier_.take(wire::decode<Receipt>(frame.head));
  } else {
    return false;
  }
  return true;
}

void Session::handle(const Frame& frame) {
  if (take_notification(frame.view())) return;
  if (frame.type == RankCounters::kType) {
    counters_ = frame.as<RankCounters>();
    ++answers_;
  } else if (frame.type == Overdue::kType) {
    if (overdue_.size() == kMaxOverdue) overdue_.pop_front();
    overdue_.push_back(frame.as<Overdue>());
  } else if (frame.type == Standing::kType) {
    const auto standing = frame.as<Standing>();
    const auto found = pending_.find(standing.ticket);
    if (found == pending_.end()) return;
    found->second->match = standing.matched ? Request::Match::matched : Request::Match::unmatched;
  } else {
    const auto completed = frame.as<Completed>();
    const auto entry = pending_.extract(completed.ticket);
    if (!entry) fail(Errc::protocol, "it completed an unknown operation");
    pending_count_ = pending_.size();
    entry.mapped()->length = completed.length;
    entry.mapped()->finish(completed.withdrawn ? Request::State::withdrawn : Request::State::done);
  }
}

void Session::fail_all(const Error& error) {
  failure_ = error;
  failed_ = true;
  for (const auto& [ticket, request] : pending_) request->finish(Request::State::lost);
  pending_.clear();
  pending_count_ = 0;
  notifier_.abandon();
}

void Session::run_handlers(Lock& lock) {
  if (in_handler_ || !notifier_.has_delivery()) return;
  in_handler_ = true;
  const auto finish = [this](Lock* held) {
    if (!held->owns_lock()) held->lock();
    in_handler_ = false;
  };
  const std::unique_ptr<Lock, decltype(finish)> guard(&lock, finish);
  while (const auto delivery = notifier_.next_delivery()) {
    lock.unlock();
    delivery->handler.run(delivery->source, delivery->type, delivery->bytes.data(),
                          delivery->bytes.size(), delivery->handler.arg);
    lock.lock();
  }
}

// Whether the descriptor will wake us for whatever comes next.
bool Session::prepare_to_sleep() {
  if (!connection_.arm()) return false;
  std::array<epoll_event, 4> events{};
  const int count = epoll_wait(connection_.events(), events.data(), events.size(), 0);
  for (int i = 0; i < count; ++i) {
    const int fd = events[i].data.fd;
    eventfd_t ignored = 0;
    if (fd == wake_.get() || fd == timer_.get()) eventfd_read(fd, &ignored);
    if (fd == connection_.socket() || fd == timer_.get()) next_check_ = {};
  }
  return count == 0;
}

void Session::wake_sleepers() {
  if (std::exchange(armed_, false) || has_sleeper_) eventfd_write(wake_.get(), 1);
  changed_.notify_all();
}

// The program's own sleep must end now and then while we wait, or a silent daemon goes unnoticed.
void Session::run_timer() {
  if (timer_runs_ == waiting()) return;
  timer_runs_ = !timer_runs_;
  const timespec interval{0, timer_runs_ ? std::chrono::nanoseconds(kCheckInterval).count() : 0};
  const itimerspec setting{interval, interval};
  timerfd_settime(timer_.get(), 0, &setting, nullptr);
}

// Also returns when the context fails.
void Session::wait_until(Lock& lock, Deadline deadline, bool with_handlers, const auto& condition) {
  for (Clock::time_point last_work = Clock::now();;) {
    if (advance()) last_work = Clock::now();
    if (with_handlers) run_handlers(lock);
    if (condition() || failure_ || deadline.passed()) return;
    const Deadline nap = std::min(deadline, Deadline(kCheckInterval));
    if (has_sleeper_) {
      changed_.wait_until(lock, nap.at());
    } else if (const Clock::time_point now = Clock::now(); spin_.pays(last_work, now)) {
      lock.unlock();
      spin_.yield(now);
      lock.lock();
    } else if (prepare_to_sleep()) {
      has_sleeper_ = true;
      lock.unlock();
      pollfd entry{fd(), POLLIN, 0};
      poll(&entry, 1, nap.poll_ms());
      lock.lock();
      has_sleeper_ = false;
      changed_.notify_all();
    }
  }
}

// The rank may make no further call, so a post must have left before it returns.
void Session::send_now(Lock& lock) {
  connection_.flush();
  if (armed_) run_timer();
  if (!connection_.sending()) return;
  wait_until(lock, Deadline::never(), false, [&] { return !connection_.sending(); });
}

RankCounters Session::counters() {
  Lock lock(mutex_);
  throw_if_failed();
  connection_.queue(RankCounters{});
  const uint64_t question = ++questions_;
  wait_until(lock, Deadline::never(), false, [&] { return answers_ >= question; });
  throw_if_failed();
  return counters_;
}

std::deque<Overdue> Session::take_overdue() {
  const Lock lock(mutex_);
  return std::exchange(overdue_, {});
}

void Session::withdraw_messages() {
  Lock lock(mutex_);
  const auto is_message = [](const auto& entry) {
    return traits_of(entry.second->kind).algorithm == Algorithm::message;
  };
  const auto none_left = [&] { return std::none_of(pending_.begin(), pending_.end(), is_message); };
  // Again and again, since a message that was moving is followed by its confirmation.
  while (!none_left()) {
    for (const auto& entry : pending_) {
      const Request& request = *entry.second;
      if (is_message(entry))
        connection_.queue(Inquiry{request.ticket, request.id, request.kind, true});
    }
    wait_until(lock, kCheckInterval, false, none_left);
  }
}

void Session::give_up(const std::string& cause) {
  Lock lock(mutex_);
  if (failed_) return;
  connection_.give_up(cause);
  wait_until(lock, Deadline::never(), false, [] { return false; });
}

void Session::wait(const Request& request, Deadline deadline) {
  if (!request.pending()) return;
  Lock lock(mutex_);
  wait_until(lock, deadline, true, [&] { return !request.pending(); });
}

void Session::progress() {
  Lock lock(mutex_);
  advance();
  run_handlers(lock);
}

bool Session::arm() {
  const Lock lock(mutex_);
  throw_if_failed();
  run_timer();
  armed_ = !notifier_.has_delivery() && prepare_to_sleep();
  return armed_;
}

}  // namespace dpuo::client
