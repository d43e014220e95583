#include "client/mpi/core/stalls.hpp"

#include "common/sys/last_words.hpp"
#include "common/sys/signals.hpp"

namespace dpuo::mpi {
namespace {

using namespace std::chrono_literals;

// Notification types. The interposer's session is its own, so no program uses them.
constexpr uint32_t kQuestion = 1;
constexpr uint32_t kObjection = 2;

constexpr size_t kClosedLedgersKept = 64;
constexpr size_t kAskedAtOnce = 8;
constexpr uint32_t kMostDoublings = 5;

}  // namespace

Stalls::Stalls(client::Session& session) : session_(session) {
  for (const uint32_t type : {kQuestion, kObjection}) {
    session_.set_handler(type, {on_notification, this});
  }
}

Stalls::~Stalls() {
  end_thread();
}

void Stalls::start_answering() {
  const SignalsBlocked for_the_thread;
  thread_ = std::thread([this] {
    std::unique_lock lock(mutex_);
    while (!stop_wanted_.wait_for(lock, 1s, [this] { return stopping_; })) {
      lock.unlock();
      session_.progress();
      const std::deque<Overdue> overdue = session_.take_overdue();
      lock.lock();
      for (const Overdue& call : overdue) look_into(call);
    }
  });
  pthread_setname_np(thread_.native_handle(), "dpu-offload");
}

// The other ranks have ended that broadcast, so none of them will ask.
void Stalls::look_into(const Overdue& call) {
  const auto ledger = ledgers_.find(call.group_tag);
  if (ledger == ledgers_.end() || !ledger->second->contradicts({call.group_tag, call.sequence})) {
    return;
  }
  tell_last_words(
      sformat("rank {} and others give different sizes to a communicator's collective number {}, "
              "bcast, and only theirs is large enough for the DPU",
              session_.rank(), call.sequence + 1));
  std::quick_exit(EXIT_FAILURE);
}

void Stalls::end_thread() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stop_wanted_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Stalls::stop() {
  end_thread();
  // A daemon takes it for a fault if a rank leaves while it owes a receipt.
  for (const Outgoing& sent : outgoing_) session_.wait(*sent.request, 5s);
}

std::shared_ptr<Ledger> Stalls::open_ledger(uint64_t communicator) {
  const std::lock_guard lock(mutex_);
  return ledgers_[communicator] = std::make_shared<Ledger>();
}

void Stalls::close_ledger(uint64_t communicator) {
  const std::lock_guard lock(mutex_);
  closed_.push_back(communicator);
  if (closed_.size() <= kClosedLedgersKept) return;
  const auto oldest = ledgers_.find(closed_.front());
  if (oldest != ledgers_.end() && oldest->second.use_count() == 1) ledgers_.erase(oldest);
  closed_.pop_front();
}

void Stalls::ask(uint32_t rank, const Expectation& expectation) {
  const std::lock_guard lock(mutex_);
  send(rank, kQuestion, expectation);
}

void Stalls::send(uint32_t rank, uint32_t type, const Expectation& expectation) {
  if (stopping_) return;
  outgoing_.remove_if([](const Outgoing& sent) { return !sent.request->pending(); });
  Outgoing& sent = outgoing_.emplace_back(Outgoing{wire::encode(expectation)});
  try {
    sent.request = session_.notify({&rank, 1}, type, sent.bytes);
  } catch (const Error&) {
    outgoing_.pop_back();  // the session has failed, which ends the stall too
  }
}

void Stalls::on_notification(uint32_t source, uint32_t type, const void* data, size_t bytes,
                             void* self) {
  Stalls& stalls = *static_cast<Stalls*>(self);
  const auto expectation = wire::decode<Expectation>({static_cast<const char*>(data), bytes});
  const std::lock_guard lock(stalls.mutex_);
  if (type == kObjection) {
    stalls.objectors_.try_emplace({expectation.communicator, expectation.sequence}, source);
    return;
  }
  const auto ledger = stalls.ledgers_.find(expectation.communicator);
  if (ledger != stalls.ledgers_.end() && ledger->second->contradicts(expectation)) {
    stalls.send(source, kObjection, expectation);
  }
}

std::optional<uint32_t> Stalls::take_objector(uint64_t communicator, uint64_t sequence) {
  const std::lock_guard lock(mutex_);
  const auto found = objectors_.extract({communicator, sequence});
  return found ? std::optional(found.mapped()) : std::nullopt;
}

std::vector<uint32_t> StallClock::due(const Operation& operation, uint32_t rank, uint32_t size) {
  std::vector<uint32_t> asked;
  if (!next_.passed()) return asked;
  next_ = 2s * (1U << std::min(rounds_++, kMostDoublings));
  const Traits& traits = operation.traits();
  const auto add = [&](uint32_t peer) {
    const bool concerned = traits.sizes != Sizes::pairwise ||
                           bytes_with(operation, peer) != std::pair<uint64_t, uint64_t>{};
    if (peer != rank && concerned && std::find(asked.begin(), asked.end(), peer) == asked.end()) {
      asked.push_back(peer);
    }
  };
  if (traits.rooted) add(operation.root);
  add((rank + 1) % size);
  for (uint32_t tried = 0; tried < size && asked.size() < kAskedAtOnce; ++tried) {
    add((rank + ++turn_) % size);
  }
  return asked;
}

}  // namespace dpuo::mpi
