#include "launcher/host/agent_link.hpp"

#include <poll.h>

#include <condition_variable>

#include "common/sys/socket.hpp"
#include "launcher/transport/channel.hpp"
#include "launcher/transport/ssh.hpp"
#include "launcher/transport/tls.hpp"

namespace dpuo::launcher {
namespace {

using namespace std::chrono_literals;

std::unique_ptr<Stream> open_stream(const AgentAddress& address, Traffic traffic,
                                    Deadline deadline) {
  const LinkSettings& link = address.link;
  if (link.transport == Transport::ssh) return ssh_connect(address.control, link, traffic);
  std::vector<Key> keys;
  try {
    keys = load_keys(link.key_file);
  } catch (const Error& error) {
    fail(Errc::denied, "this host has no usable key: {}", error.what());
  }
  for (const Key& key : keys) {
    try {
      return tls_connect(tcp_connect(address.control, link.port, deadline), key, deadline);
    } catch (const Error& error) {
      if (error.code() != Errc::denied) throw;
    }
  }
  fail(Errc::denied, "it refused the key in {} (made for {}); both ends need this host's key",
       link.key_file, keys.front().label);
}

std::unique_lock<std::timed_mutex> lock_by(std::timed_mutex& mutex, Deadline deadline) {
  // By duration, since GCC 14's timed_mutex takes no steady instant under ThreadSanitizer.
  const int left = deadline.poll_ms();
  std::unique_lock lock(mutex, std::chrono::milliseconds(left < 0 ? INT_MAX : left));
  if (!lock) fail(Errc::timeout, "connection timed out");
  return lock;
}

}  // namespace

// Callers take turns to read, and each leaves the others' answers for them.
class AgentLink::Connection {
 public:
  explicit Connection(std::unique_ptr<Stream> stream) : channel_(std::move(stream)) {}

  Frame call(const Frame& request, Deadline deadline) {
    std::unique_lock lock(mutex_);
    const uint64_t id = ++last_id_;
    std::optional<Frame>& answer = answers_[id];
    try {
      channel_.send({id, request});
      while (!answer) {
        if (broken_) throw Error(*broken_);
        if (deadline.passed()) fail(Errc::timeout, "it did not answer in time");
        if (reading_) {
          changed_.wait_until(lock, deadline.at());
        } else {
          take_turn(lock, deadline);
        }
      }
    } catch (const Error& error) {
      // After a time-out the connection is suspect, but the other calls on it may still end well.
      if (error.code() != Errc::timeout) broken_ = error;
      usable = false;
      answers_.erase(id);
      throw;
    }
    return *answers_.extract(id).mapped();
  }

  std::atomic<bool> usable = true;

 private:
  void take_turn(std::unique_lock<std::mutex>& lock, Deadline deadline) {
    const short events = POLLIN | (channel_.sending() ? POLLOUT : 0);
    reading_ = true;
    lock.unlock();
    // Short turns, since another caller may queue more than the socket takes meanwhile.
    wait_for(channel_.stream().fd(), events, std::min<Deadline>(deadline, 100ms));
    lock.lock();
    reading_ = false;
    changed_.notify_all();
    channel_.flush();
    while (auto envelope = channel_.receive()) {
      const auto waiting = answers_.find(envelope->id);
      if (waiting != answers_.end()) waiting->second = std::move(envelope->content);
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  Channel channel_;
  uint64_t last_id_ = 0;
  std::map<uint64_t, std::optional<Frame>> answers_;
  bool reading_ = false;
  std::optional<Error> broken_;
};

std::shared_ptr<AgentLink::Connection> AgentLink::connection(Deadline deadline) {
  const auto lock = lock_by(mutex_, deadline);
  if (!current_ || !current_->usable) {
    current_.reset();
    auto fresh = std::make_shared<Connection>(open_stream(address_, Traffic::requests, deadline));
    fresh->call(to_frame(AgentQuery{}), deadline).expect(AgentInfo::kType);
    current_ = std::move(fresh);
  }
  return current_;
}

void AgentLink::connect(Deadline deadline) {
  try {
    connection(deadline);
  } catch (const Error& error) {
    explain(error);
  }
}

Frame AgentLink::call(const Frame& request, Deadline deadline) {
  try {
    const std::shared_ptr<Connection> warm = connection(deadline);
    try {
      return warm->call(request, deadline);
    } catch (const Error& error) {
      // It may have died long ago, with an agent that has since come back.
      if (error.code() != Errc::closed) throw;
    }
    return connection(deadline)->call(request, deadline);
  } catch (const Error& error) {
    explain(error);
  }
}

std::shared_ptr<Carrier> AgentLink::carrier(const std::shared_ptr<Carrier>& broken,
                                            Deadline deadline) {
  const auto lock = lock_by(carrier_mutex_, deadline);
  if (carrier_ == broken) carrier_.reset();
  if (!carrier_)
    carrier_ = std::make_shared<Carrier>(open_stream(address_, Traffic::bulk, deadline), deadline);
  return carrier_;
}

std::variant<OpenedCall, Failure> AgentLink::open_call(const JoinWorkspace& request,
                                                       Deadline deadline) {
  try {
    const std::shared_ptr<Carrier> warm = carrier(nullptr, deadline);
    try {
      return warm->open(request, deadline);
    } catch (const Error&) {
      // The agent has just answered on the other connection, so this one is at fault.
      const Deadline again = timeout();
      return carrier(warm, again)->open(request, again);
    }
  } catch (const Error& error) {
    explain(error);
  }
}

void AgentLink::explain(const Error& cause) const {
  const LinkSettings& link = address_.link;
  const std::string where =
      link.transport == Transport::ssh
          ? sformat("ssh to {}@{}", link.ssh.user, host_port(address_.control, link.ssh.port))
          : host_port(address_.control, link.port);
  fail(cause.code(), "cannot reach the agent on {} ({}): {}", address_.dpu, where, cause.what());
}

std::shared_ptr<AgentLink> LinkPool::get(const AgentAddress& address) {
  const std::lock_guard lock(mutex_);
  const std::string key = wire::encode(address);
  if (!links_.contains(key)) {
    // An edit of the site config leaves behind links that nobody will ask for again.
    const std::string same_dpu = wire::encode(address.dpu);
    std::erase_if(links_, [&](const auto& entry) {
      return entry.first.starts_with(same_dpu) && entry.second.use_count() == 1;
    });
    links_[key] = std::make_shared<AgentLink>(address);
  }
  return links_[key];
}

}  // namespace dpuo::launcher
