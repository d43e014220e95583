#include "launcher/host/programs/carrier.hpp"

#include <sys/eventfd.h>

#include <atomic>
#include <future>
#include <mutex>
#include <thread>

#include "common/sys/log.hpp"
#include "launcher/transport/channel.hpp"

namespace dpuo::launcher {
namespace {

std::atomic<size_t> busy_carriers = 0;

// Returns how long the agent may be silent.
std::chrono::seconds ask_to_carry(Channel& channel, Deadline deadline) {
  channel.send({0, to_frame(Carry{})});
  for (;;) {
    channel.flush();
    if (const auto answer = channel.receive()) {
      return std::chrono::seconds(answer->content.as<Carrying>().grace_s);
    }
    if (!wait_for(channel.stream().fd(), POLLIN | (channel.sending() ? POLLOUT : 0), deadline)) {
      fail(Errc::timeout, "it did not answer in time");
    }
  }
}

}  // namespace

class Carrier::Loop {
 public:
  using Answer = std::variant<OpenedCall, Failure>;

  Loop(std::unique_ptr<Stream> stream, std::chrono::seconds patience)
      : lanes_(std::in_place, std::move(stream), Lanes::Side::host, patience,
               [this](const Envelope& answer) { take(answer); }) {}

  std::future<Answer> ask(const JoinWorkspace& request) {
    const std::lock_guard lock(mutex_);
    if (!lanes_) fail(Errc::closed, "the connection was closed");
    lanes_->send({++last_call_, to_frame(request)});
    eventfd_write(wake_.get(), 1);
    return asked_[last_call_].get_future();
  }

  void retire() {
    wanted_ = false;
    eventfd_write(wake_.get(), 1);
  }

  void run() {
    std::unique_lock lock(mutex_);
    try {
      while (wanted_ || busy_) turn(lock);
    } catch (const std::exception& error) {
      if (busy_) log_warning("programs", "lost the DPU that they ran on: {}", error.what());
    }
    lanes_.reset();
    set_busy(false);
    const Error closed(Errc::closed, "the connection was closed");
    for (auto& entry : asked_) entry.second.set_exception(std::make_exception_ptr(closed));
  }

 private:
  void turn(std::unique_lock<std::mutex>& lock) {
    Poller poller;
    eventfd_t count = 0;
    poller.watch(wake_.get(), POLLIN, [&] { eventfd_read(wake_.get(), &count); });
    lanes_->watch(poller);
    lock.unlock();
    poller.run();
    lock.lock();
    lanes_->check();
    set_busy(!lanes_->idle());
  }

  void set_busy(bool busy) {
    if (std::exchange(busy_, busy) != busy) busy ? ++busy_carriers : --busy_carriers;
  }

  // If the asker has given up, the ends are closed at once, and with them the call.
  void take(const Envelope& answer) {
    auto asker = asked_.extract(answer.id);
    if (!asker) fail(Errc::protocol, "the agent answers what was not asked");
    try {
      OpenedCall call{answer.content.as<CallOpened>()};
      call.ends = lanes_->add_call(answer.id);
      asker.mapped().set_value(std::move(call));
    } catch (const Error& error) {
      lanes_->refuse_call(answer.id);
      asker.mapped().set_value(failure_of(error));
    }
  }

  std::mutex mutex_;
  Fd wake_ = checked_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd");
  std::optional<Lanes> lanes_;
  uint64_t last_call_ = 0;
  std::map<uint64_t, std::promise<Answer>> asked_;
  std::atomic<bool> wanted_ = true;
  bool busy_ = false;
};

Carrier::Carrier(std::unique_ptr<Stream> stream, Deadline deadline) {
  Channel channel(std::move(stream));
  const std::chrono::seconds patience = ask_to_carry(channel, deadline);
  loop_ = std::make_shared<Loop>(channel.release(), patience);
  std::thread([loop = loop_] { loop->run(); }).detach();
}

Carrier::~Carrier() {
  loop_->retire();
}

std::variant<OpenedCall, Failure> Carrier::open(const JoinWorkspace& request, Deadline deadline) {
  std::future<Loop::Answer> answer = loop_->ask(request);
  if (answer.wait_until(deadline.at()) != std::future_status::ready) {
    fail(Errc::timeout, "it did not answer in time");
  }
  return answer.get();
}

bool Carrier::any_busy() {
  return busy_carriers > 0;
}

}  // namespace dpuo::launcher
