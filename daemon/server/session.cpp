#include "daemon/server/session.hpp"

#include <algorithm>

#include "common/ucx/complaints.hpp"

namespace dpuo::daemon {
namespace {

uint32_t find_self(const Roster& roster, uint64_t own_id) {
  const size_t count = roster.services.size();
  const auto self = std::find_if(roster.services.begin(), roster.services.end(),
                                 [&](const Service& service) { return service.id == own_id; });
  if (self == roster.services.end() || count > kMaxServices ||
      roster.service_of.size() > kMaxRanks ||
      std::any_of(roster.service_of.begin(), roster.service_of.end(),
                  [&](uint32_t service) { return service >= count; })) {
    fail(Errc::protocol, "a rank sent a bad list of daemons");
  }
  return static_cast<uint32_t>(self - roster.services.begin());
}

std::vector<uint32_t> number_dpus(const Roster& roster) {
  std::unordered_map<std::string_view, uint32_t> numbers;
  std::vector<uint32_t> by_service;
  by_service.reserve(roster.services.size());
  for (const Service& service : roster.services) {
    by_service.push_back(numbers.try_emplace(service.dpu, numbers.size()).first->second);
  }
  return by_service;
}

}  // namespace

Session::Session(Resources& resources, const Resources::Network& network, std::string key,
                 Roster roster, uint64_t own_id)
    : resources_(resources),
      account_(resources.budget),
      key_(std::move(key)),
      id_(session_id(key_)),
      cookie_(session_cookie(key_)),
      roster_(std::move(roster)),
      own_service_(find_self(roster_, own_id)),
      dpu_by_service_(number_dpus(roster_)),
      imports_memory_(network.imports_memory),
      worker_(network.context, resources.poller.fd()),
      executor_(std::make_unique<Executor>(resources.pool, *this)),
      mailbox_(*executor_, *this, own_service_) {
  worker_.use_registered(resources.pool.memory(), network.pool->get());
  listen_to_ucx();
}

Session::~Session() {
  stop_transfers();
}

void Session::listen_to_ucx() {
  // Messages without the cookie are a stranger's, and are dropped.
  const auto on = [this]<class Header>(unsigned id, Header /*type*/, auto handler) {
    const size_t size = wire::encode(Header{}).size();
    worker_.on_arrival(id, [this, size, handler](const ucx::Arrival& arrival) {
      constexpr bool kFramesFollow = std::is_same_v<Header, ucx::Envelope>;
      const size_t got = arrival.header.size();
      if (stopped_ || (kFramesFollow ? got < size : got != size)) return;
      const auto header = wire::decode<Header>(arrival.header);
      if (header.cookie == cookie_) handler(header, arrival);
    });
  };
  on(kRankChannel, ucx::Envelope{}, [this](const auto& header, const auto& arrival) {
    ranks_.at(header.sender)->arrive(header, arrival);
  });
  on(kPeerChannel, ucx::Envelope{}, [this](const auto& header, const auto& arrival) {
    peers_.at(header.sender)->arrive(header, arrival);
  });
  on(kPeerChunk, ChunkHeader{}, [this](const auto& header, const auto& arrival) {
    peers_.at(header.sender)->receive_chunk(header, arrival);
  });
  on(kMemoryReply, MemoryHeader{}, [this](const auto& header, const auto& arrival) {
    ranks_.at(header.rank)->take_reply(header, arrival);
  });
  on(kUnstagedProbe, MemoryHeader{}, [this](const auto& header, const auto& arrival) {
    ranks_.at(header.rank)->take_unstaged_probe(arrival);
  });
}

void Session::admit_rank(Fd& socket, const Join& join) {
  const uint32_t rank = join.rank;
  if (leaving_ || rank >= roster_.service_of.size() || roster_.service_of[rank] != own_service_ ||
      ranks_.contains(rank)) {
    fail(Errc::invalid, "rank {} does not belong here", rank);
  }
  ranks_.emplace(rank, std::make_unique<RankLink>(*this, rank, socket, join.worker));
  ++open_links_;
}

void Session::admit_peer(Fd& socket, uint32_t service) {
  if (leaving_ && !peers_.contains(service)) fail(Errc::not_found, "its ranks have finalized");
  peer(service).adopt(socket);
}

PeerLink& Session::peer(uint32_t service) {
  if (service >= roster_.services.size() || service == own_service_) {
    fail(Errc::protocol, "there is no peer {}", service);
  }
  auto& link = peers_[service];
  if (!link) {
    link = std::make_unique<PeerLink>(*this, service);
    ++open_links_;
  }
  return *link;
}

ucx::Worker& Session::shared_worker() {
  if (!shared_worker_) shared_worker_.emplace(resources_.shared_memory());
  return *shared_worker_;
}

bool Session::progress(Clock::time_point now) {
  return account_.charge([&] {
    const bool worked = take_turn(now);
    if (worked) check_memory();
    return worked;
  });
}

bool Session::take_turn(Clock::time_point now) {
  if (!executor_->can_start_copy()) last_copy_ = now;
  bool worked = progress_network();
  if (worked) last_traffic_ = now;
  if (shared_worker_ && shared_worker_->busy()) worked |= shared_worker_->progress();
  worked |= serve_links();
  executor_->take_in_early(now);
  if (executor_->run()) {
    serve_links();
    worked = true;
  }
  if (executor_->can_start_copy() && may_copy(now)) {
    last_copy_ = now;
    worked |= executor_->start_copy();
  }
  return worked;
}

// UCX blames the network for a peer that has ended, whose socket tells the real cause.
bool Session::progress_network() {
  const ucx::Complaints complaints;
  const bool worked = worker_.progress();
  const auto hung_up = [](const auto& entry) { return entry.second->has_hung_up(); };
  if (complaints.any() && std::ranges::none_of(peers_, hung_up)) complaints.log();
  return worked;
}

// Without RDMA, our own core makes each copy between local ranks. Copies then use the gaps in which
// the links are busy with what we have sent, and get a small share even if there is no gap.
bool Session::may_copy(Clock::time_point now) const {
  using namespace std::chrono_literals;
  return worker_.context().uses_rdma() || !executor_->uses_network() ||
         now - last_traffic_ > 200us || now - last_copy_ > 2ms;
}

bool Session::serve_links() {
  const size_t count = awake_.size();
  for (size_t i = 0; i < count; ++i) {
    Link* link = awake_.front();
    awake_.pop_front();
    link->serve();
  }
  return count > 0;
}

bool Session::arm() {
  // Cross-memory attach moves bytes only inside our calls of progress(), so it has no events.
  return awake_.empty() && !executor_->can_start_copy() &&
         !(shared_worker_ && shared_worker_->busy()) && worker_.arm();
}

void Session::tick(Clock::time_point now) {
  for (const auto& [rank, link] : ranks_) link->tick(now);
  for (const auto& [service, link] : peers_) link->tick(now);
  account_.charge([this] {
    for (const auto& [rank, overdue] : executor_->find_overdue()) ranks_.at(rank)->remind(overdue);
    std::erase_if(layouts_, [](const auto& entry) { return entry.second.expired(); });
  });
}

void Session::link_left() {
  if (leaving_ || !std::all_of(ranks_.begin(), ranks_.end(),
                               [](const auto& entry) { return entry.second->closed(); })) {
    return;
  }
  leaving_ = true;
  for (const auto& [service, link] : peers_) link->leave();
}

void Session::stop_transfers() {
  if (std::exchange(stopped_, true)) return;
  for (const auto& [rank, link] : ranks_) link->disconnect();
  for (const auto& [service, link] : peers_) link->disconnect();
  if (shared_worker_) shared_worker_->drain();
  worker_.drain();
}

void Session::abort(const Failure& failure) {
  // Peers first, so that they learn the cause before they see UCX fail.
  for (const auto& [service, link] : peers_) link->report(failure);
  const ucx::Complaints mere_consequences;
  stop_transfers();
  // A rank that has heard of the failure unmaps its buffers, so their imports must be gone.
  executor_.reset();
  for (const auto& [rank, link] : ranks_) link->end_probes();
  for (const auto& [rank, link] : ranks_) link->report(failure);
}

void Session::send(uint32_t service, const StreamId& stream, uint64_t index,
                   std::span<const char> data, Chunk& chunk) {
  bytes_sent_ += data.size();
  peer(service).send_chunk(stream, index, data, chunk);
}

void Session::send_unstaged(uint32_t service, const StreamId& stream, uint64_t index,
                            const ucx::HostRange& data, Chunk& chunk) {
  bytes_sent_ += data.bytes;
  peer(service).send_chunk(stream, index, data, chunk);
}

std::shared_ptr<const Layout> Session::layout_of(DefineGroup group) {
  auto layout = layouts_[group.group].lock();
  if (!layout) {
    Layout made(std::move(group.members), roster_.service_of, dpu_by_service_, own_service_);
    made.tag = group.tag;
    layouts_[group.group] = layout = std::make_shared<const Layout>(std::move(made));
  } else if (layout->members != group.members) {
    fail(Errc::invalid, "two groups share an id");
  }
  return layout;
}

Link& Session::link_towards(uint32_t rank) {
  const uint32_t service = roster_.service_of.at(rank);
  if (service == own_service_) return *ranks_.at(rank);
  PeerLink& link = peer(service);
  if (!link.closed()) link.need();
  return link;
}

void Session::route(const Fragment& fragment) {
  if (fragment.destination != kDaemonRank) {
    return link_towards(fragment.destination).forward(fragment);
  }
  RankLink& source = *ranks_.at(fragment.source);
  if (fragment.bytes_to_follow == 0) source.count_notification();
  if (fragment.type != kEchoType) return source.queue(Receipt{fragment.source, kDaemonRank});
  Fragment echo = fragment;
  std::swap(echo.source, echo.destination);
  source.send(echo);
}

void Session::route(const Receipt& receipt) {
  link_towards(receipt.source).queue(receipt);
}

}  // namespace dpuo::daemon
