#include "client/mpi/report/relay.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "common/sys/crypto.hpp"
#include "common/sys/log.hpp"
#include "common/sys/signals.hpp"
#include "common/sys/socket.hpp"
#include "common/wire/wire.hpp"

namespace dpuo::mpi {
namespace {

constexpr size_t kMaxDatagramBytes = 65'507;
constexpr size_t kSignatureBytes = 32;
// Children that send at the same instant would overflow their parent's socket.
constexpr int kTurnsInAnInterval = 2 * RankTree::kChildren;

void despite_failure(const auto& step) {
  try {
    step();
  } catch (const std::exception& error) {
    log_debug("report", "{}", error.what());
  }
}

}  // namespace

Relay::Relay(const RankTree& tree) : tree_(tree), of_children_(tree.children) {
  if (tree.children == 0) return;
  despite_failure([&] {
    from_children_ = udp_listen();
    own_ = {host_name(), local_port(from_children_.get()), random_bytes(kKeyBytes)};
  });
}

Relay::~Relay() {
  if (!thread_.joinable()) return;
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

void Relay::start(Invitation of_parent, Work work) {
  parent_ = std::move(of_parent);
  work_ = std::move(work);
  // Not on the thread: resolving a name may need the dynamic linker, whose lock the program may
  // hold when it has us end the thread.
  if (parent_.port != 0)
    despite_failure([&] { to_parent_ = udp_connect(parent_.host, parent_.port); });
  despite_failure([&] {
    stop_ = checked_fd(eventfd(0, EFD_CLOEXEC), "eventfd");
    const SignalsBlocked for_the_thread;
    thread_ = std::thread([this] { serve(); });
    pthread_setname_np(thread_.native_handle(), "dpu-offload");
  });
}

void Relay::serve() {
  const int64_t turn = (tree_.rank - 1) % RankTree::kChildren + RankTree::kChildren / 2;
  Deadline next = work_.interval * (tree_.rank == 0 ? 0 : turn) / kTurnsInAnInterval;
  for (;;) {
    if (next.passed()) {
      next = work_.interval;
      despite_failure([&] { tick(); });
    }
    pollfd watched[] = {{stop_.get(), POLLIN, 0}, {from_children_.get(), POLLIN, 0}};
    poll(watched, std::size(watched), next.poll_ms());
    // Also if the program has closed our descriptors.
    if (watched[0].revents != 0 || (watched[1].revents & POLLNVAL) != 0) return;
    if (watched[1].revents != 0) despite_failure([&] { take_datagram(); });
  }
}

void Relay::tick() {
  Measurements sum = work_.measure();
  for (const Measurements& child : of_children_) sum.add(child);
  if (tree_.rank == 0) return work_.publish(sum);
  if (!to_parent_) return;
  const std::string body = wire::encode(std::pair(tree_.rank, sum));
  const std::string datagram = hmac_sha256(parent_.key, body) + body;
  if (send(to_parent_.get(), datagram.data(), datagram.size(), 0) < 0)
    fail_errno("cannot send measurements to {}", parent_.host);
}

void Relay::take_datagram() {
  std::string datagram(kMaxDatagramBytes, '\0');
  const ssize_t length = recv(from_children_.get(), datagram.data(), datagram.size(), 0);
  if (length < static_cast<ssize_t>(kSignatureBytes)) return;
  const std::string_view all(datagram.data(), length);
  const std::string_view body = all.substr(kSignatureBytes);
  if (!secrets_equal(all.substr(0, kSignatureBytes), hmac_sha256(own_.key, body))) return;
  auto [child, measured] = wire::decode<std::pair<int, Measurements>>(body);
  of_children_.at(child - tree_.first_child) = std::move(measured);
}

}  // namespace dpuo::mpi
