#include "daemon/links/rank_link.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>

#include "common/sys/log.hpp"
#include "daemon/algorithms/algorithms.hpp"
#include "daemon/server/session.hpp"

namespace dpuo::daemon {
namespace {

constexpr size_t kMemoryPaths = 3;
constexpr uint32_t kProbeTicks = 8;
constexpr uint32_t kAidedProbeTicks = 20;  // it may have to connect first

// A rank may be suspended, so we cannot ping it. Its kernel answers these probes unless the host is
// down or cut off.
void probe_host(int socket) {
  const auto set = [socket](int level, int name, int value) {
    setsockopt(socket, level, name, &value, sizeof value);
  };
  const std::chrono::milliseconds limit = Lifeline::kPingAfter + Lifeline::kAnswerWithin;
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 2);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 1);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(limit.count()));
}

}  // namespace

struct RankLink::Prepared {
  struct Buffer {
    uint64_t address;
    uint64_t bytes;
    std::unique_ptr<ucx::RemoteKey> key;
    std::string exported;
  };

  Operation operation;
  Membership group;  // of a collective
  Buffer send;
  Buffer recv;
  bool once;
};

// One start of a prepared operation.
class RankLink::Buffers final : public RankBuffers {
 public:
  Buffers(RankLink& link, const Run& run)
      : link_(link),
        memory_(*link.memory_.back()),
        prepared_(run.prepared),
        ticket_(run.start.ticket),
        counted_(!run.start.confirms) {}

  [[nodiscard]] uint64_t size(Side side) const override { return of(side).bytes; }

  void get(Side side, uint64_t offset, std::span<char> into, Chunk& chunk) override {
    count(link_.counters_.bytes_read, side, into.size());
    memory_.get(of(side).address + offset, of(side).key.get(), into, chunk);
  }

  void put(Side side, uint64_t offset, std::span<const char> from, Chunk& chunk) override {
    count(link_.counters_.bytes_written, side, from.size());
    memory_.put(of(side).address + offset, of(side).key.get(), from, chunk);
  }

  [[nodiscard]] bool is_exported(Side side) const override { return !of(side).exported.empty(); }

  std::optional<ucx::HostRange> lend(Side side, Extent part, bool to_write) override {
    const ucx::Import* import = import_of(side);
    if (import == nullptr) return std::nullopt;
    RankCounters& counters = link_.counters_;
    count(to_write ? counters.bytes_written : counters.bytes_read, side, part.bytes);
    counters.bytes_unstaged += part.bytes;
    return import->range(of(side).address + part.offset, part.bytes);
  }

  void complete() override {
    if (counted_) {
      ++link_.counters_.operations;
      ++totals().operations;
    }
    link_.ended({ticket_, /*withdrawn=*/false, message_length});
  }

  void withdraw() override { link_.ended({ticket_, /*withdrawn=*/true}); }

 private:
  [[nodiscard]] const Prepared::Buffer& of(Side side) const {
    return side == Side::send ? prepared_->send : prepared_->recv;
  }
  DaemonCounters& totals() { return link_.session_.resources().counters; }

  void count(uint64_t& counter, Side side, uint64_t bytes) {
    if (!counted_) return;
    counter += bytes;
    totals().bytes += bytes;
    if (!of(side).key && memory_.is_direct()) link_.counters_.bytes_unregistered += bytes;
  }

  // An import lasts for one start, so it is gone before the rank hears that it may unmap.
  const ucx::Import* import_of(Side side) {
    std::optional<ucx::Import>& import = imports_[static_cast<size_t>(side)];
    try {
      if (!import && !refused_) {
        import.emplace(link_.session_.worker().context(), of(side).exported);
      }
    } catch (const Error& error) {
      log_debug("operation", "a buffer of {} is staged: {}", link_.name(), error.what());
      refused_ = true;
    }
    return import ? &*import : nullptr;
  }

  RankLink& link_;
  RankMemory& memory_;
  std::shared_ptr<const Prepared> prepared_;
  uint64_t ticket_;
  bool counted_;
  std::array<std::optional<ucx::Import>, 2> imports_;
  bool refused_ = false;
};

RankLink::RankLink(Session& session, uint32_t rank, Fd& socket, const std::string& worker_address)
    : Link(session, kRankChannel), rank_(rank) {
  const WorkerAddress ours{session.worker().address(), session.imports_memory()};
  endpoint_ = std::make_unique<ucx::Endpoint>(session.worker(), worker_address);
  probe_host(socket.get());
  attach(std::move(socket));
  lifeline_->send(ours);
}

void RankLink::disconnect() {
  // Their keys go before the endpoint.
  prepared_.clear();
  followers_.clear();
  due_.clear();
  for (const auto& memory : memory_) memory->disconnect();
  if (unstaged_probe_) unstaged_probe_->cancel();
  Link::disconnect();
}

std::vector<ucx::Endpoint*> RankLink::endpoints() const {
  std::vector<ucx::Endpoint*> all{endpoint_.get(),
                                  memory_.empty() ? nullptr : memory_.back()->thread_endpoint(),
                                  unstaged_probe_ ? unstaged_probe_->endpoint() : nullptr};
  std::erase(all, nullptr);
  return all;
}

std::string RankLink::name() const {
  return sformat("rank {}", rank_);
}

void RankLink::on_socket(const Frame& frame) {
  if (frame.type == ProbeUnaided::kType && !memory_.empty()) {
    probing_ = true;
    probe_ticks_left_ = kProbeTicks;
    memory_.back()->start_probe();
  } else if (frame.type == ProbeUnstaged::kType) {
    probe_unstaged(frame.as<ProbeUnstaged>().window);
  } else {
    open_memory(frame.as<OpenMemory>());
  }
}

void RankLink::open_memory(const OpenMemory& request) {
  if (memory_.size() == kMemoryPaths || pending_ > 0 || !prepared_.empty())
    fail(Errc::protocol, "{} probes too often", name());
  if (!memory_.empty()) memory_.back()->disconnect();
  try {
    const bool shared = request.path == MemoryPath::shared_memory;
    if (!shared && request.path != MemoryPath::thread &&
        !session_.worker().context().can_get_and_put()) {
      fail(Errc::not_found, "the session's transport has no RDMA");
    }
    ucx::Worker* shared_worker = shared ? &session_.shared_worker() : nullptr;
    memory_.push_back(std::make_unique<RankMemory>(*this, session_.executor(), session_.worker(),
                                                   *endpoint_, shared_worker, request,
                                                   session_.cookie(), rank_));
  } catch (const Error& error) {
    if (request.path == MemoryPath::thread) throw;
    log_info("attach", "no direct path to {}: {}", name(), error.what());
    lifeline_->send(Probed{false});
    return;
  }
  probing_ = true;
  // The thread's is the last path, so it gets all the time that the rank will wait.
  probe_ticks_left_ = memory_.back()->is_direct() ? kAidedProbeTicks : 0;
  memory_.back()->start_probe();
}

void RankLink::probe_unstaged(const Window& window) {
  if (unstaged_probe_ || probing_ || !session_.imports_memory()) {
    fail(Errc::protocol, "{} probes out of turn", name());
  }
  try {
    unstaged_probe_.emplace(*this, session_.worker(), window,
                            MemoryHeader{.cookie = session_.cookie(), .rank = rank_});
    probe_ticks_left_ = kProbeTicks;
  } catch (const Error& error) {
    log_info("attach", "the data of {} will be staged: {}", name(), error.what());
    lifeline_->send(Probed{false});
  }
}

void RankLink::take_unstaged_probe(const ucx::Arrival& arrival) {
  if (unstaged_probe_) unstaged_probe_->receive(arrival);
}

void RankLink::take_reply(const MemoryHeader& header, const ucx::Arrival& arrival) {
  if (!memory_.empty()) memory_.back()->take_reply(header, arrival);
}

void RankLink::on_tick() {
  // A request that waits for its reply would not learn that its connection has broken.
  if (pending_ > 0) succeeded(memory_.back()->status());
  if (probe_ticks_left_ == 0 || --probe_ticks_left_ > 0) return;
  if (unstaged_probe_) {
    unstaged_probe_->cancel();
  } else {
    probing_ = false;
    lifeline_->send(Probed{false});
  }
}

void RankLink::on_channel(const Frame& frame) {
  switch (frame.type) {
    case DefineGroup::kType:
      return define_group(frame.as<DefineGroup>());
    case ForgetGroup::kType:
      groups_.erase(frame.as<ForgetGroup>().group);
      return;
    case RankCounters::kType:
      counters_.bytes_sent = session_.bytes_sent();
      return queue(counters_);
    case Leave::kType:
      if (pending_ > 0 || receipts_owed_ > 0) left_too_soon();
      log_debug("attach", "{} left after {} operations", name(), counters_.operations);
      session_.resources().counters_due = true;
      return part();
    case Prepare::kType:
      return prepare(frame.as<Prepare>());
    case Release::kType:
      prepared_.erase(frame.as<Release>().handle);
      return;
    case Inquiry::kType:
      return answer(frame.as<Inquiry>());
    default:
      return start(frame.as<Start>());
  }
}

void RankLink::on_served() {
  if (memory_.empty()) return;
  // The rank must have its own result before any other can hear of that.
  if (!due_.empty()) flush();
  for (const Run& follower : std::exchange(due_, {})) run(follower);
  memory_.back()->flush();
  std::optional<bool> copied;
  if (probing_) {
    copied = memory_.back()->take_probe_result();
  } else if (unstaged_probe_) {
    copied = unstaged_probe_->take_result();
  }
  if (!copied) return;
  probing_ = false;
  probe_ticks_left_ = 0;
  lifeline_->send(Probed{*copied});
}

void RankLink::define_group(DefineGroup group) {
  const uint64_t id = group.group;
  auto layout = session_.layout_of(std::move(group));
  const auto own = std::find(layout->members.begin(), layout->members.end(), rank_);
  if (own == layout->members.end()) fail(Errc::protocol, "{} is not in its own group", name());
  const auto rank = static_cast<uint32_t>(own - layout->members.begin());
  groups_[id] = {std::move(layout), rank};
}

void RankLink::prepare(Prepare message) {
  const bool is_message = message.operation.traits().algorithm == Algorithm::message;
  const auto group = groups_.find(message.group);
  if ((!is_message && group == groups_.end()) || memory_.empty() ||
      prepared_.size() > kMaxPreparedPerRank) {
    fail(Errc::protocol, "{} prepared an operation out of turn", name());
  }
  validate(message.operation,
           is_message ? session_.roster().service_of.size() : group->second.layout->size());
  const auto buffer = [this](const Window& window) {
    return Prepared::Buffer{window.address, window.bytes, memory_.back()->unpack(window),
                            unstaged_probe_ ? window.exported : ""};
  };
  prepared_[message.handle] = std::make_shared<const Prepared>(
      Prepared{std::move(message.operation), is_message ? Membership{} : group->second,
               buffer(message.send), buffer(message.recv), message.once});
}

void RankLink::start(const Start& message) {
  const auto found = prepared_.find(message.handle);
  if (found == prepared_.end() || pending_ >= kMaxPendingPerRank ||
      followers_.contains(message.after)) {
    fail(Errc::protocol, "{} posted out of turn", name());
  }
  const Run started{message, found->second};
  if (started.prepared->once) prepared_.erase(found);
  ++pending_;
  if (message.after == 0) return run(started);
  followers_.emplace(message.after, started);
}

void RankLink::ended(const Completed& completed) {
  --pending_;
  queue(completed);
  const auto follower = followers_.extract(completed.ticket);
  if (!follower) return;
  if (!completed.withdrawn) return due_.push_back(std::move(follower.mapped()));
  --pending_;
  queue(Completed{follower.mapped().start.ticket, /*withdrawn=*/true});
}

void RankLink::run(const Run& run) {
  const auto& [message, prepared] = run;
  const Operation& operation = prepared->operation;
  log_trace("operation", "{} starts {} number {} of group {:x}", name(), name_of(operation.kind),
            message.id.sequence, message.id.group);
  Post post{{prepared, &operation}, std::make_unique<Buffers>(*this, run)};
  if (prepared->group.layout) {
    session_.executor().post(message.id, prepared->group.layout, prepared->group.rank,
                             std::move(post), algorithms::algorithm_for(operation.kind));
  } else if (message.replaces) {
    session_.mailbox().replace_send(message.id, std::move(post));
  } else {
    const uint32_t peer = session_.roster().service_of[operation.root];
    session_.mailbox().post(message.id, peer, std::move(post));
  }
}

void RankLink::answer(const Inquiry& inquiry) {
  Mailbox& mailbox = session_.mailbox();
  if (inquiry.withdraw && mailbox.withdraw(inquiry.id, inquiry.kind)) return;
  queue(Standing{inquiry.ticket, !mailbox.is_unmatched(inquiry.id, inquiry.kind)});
}

}  // namespace dpuo::daemon
