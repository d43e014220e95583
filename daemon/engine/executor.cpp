#include "daemon/engine/executor.hpp"

#include <algorithm>

#include "common/sys/error.hpp"
#include "daemon/engine/spare.hpp"

namespace dpuo::daemon {
namespace {

// Chunks that one flow has under way. A stream needs enough to cover a grant's round trip; with
// many more, grants queue behind the data that goes the other way. A local copy gets few, so that
// it does not delay the reads that feed the network.
constexpr size_t kStreamWindow = 12;
constexpr size_t kLocalWindow = 2;
// A receiver waits until one grant can cover this many chunks, or all that are on offer.
constexpr size_t kGrantBatch = 6;
// For a smaller chunk, a rendezvous costs more than staging does.
constexpr size_t kMinUnstagedChunkBytes = 32 << 10;

// A rank that is only a moment behind is better waited for: its data can then skip the staging, and
// over TCP the grant for its own data would queue behind what comes early.
std::chrono::nanoseconds grace_for(uint64_t bytes) {
  return std::chrono::nanoseconds(200'000 + std::min<uint64_t>(bytes, 2'000'000));
}

bool is_copy(const RunningFlow& flow) {
  return !flow.send && flow.receives.empty();
}

// How many more chunks its sources and its receiver allow.
uint64_t chunks_due(const RunningFlow& flow) {
  const uint64_t end = flow.send ? std::min(flow.available(), flow.granted) : flow.available();
  return end - std::min(end, flow.started);
}

// How many chunks it starts in its next turn; 0 if it has to wait.
uint64_t chunks_in_turn(const RunningFlow& flow) {
  const auto count = std::min<uint64_t>(chunks_due(flow), flow.receives.empty() ? 1 : kGrantBatch);
  return flow.chunks.size() + count <= (is_copy(flow) ? kLocalWindow : kStreamWindow) ? count : 0;
}

// Calls transfer(buffers, offset in the window, part of `buffer`) for each run of the rank's memory
// that the chunk covers, and counts them as the chunk's transfers.
void for_each_run(Chunk& chunk, const Place& place, char* buffer, const auto& transfer) {
  const RunningFlow& flow = *chunk.flow;
  const Post& post = flow.operation.post_of(place.rank);
  const BlockList& blocks = place.side == Side::send ? post.call->send : post.call->recv;
  blocks.for_each_run({place.offset + chunk.index * flow.chunk_bytes, chunk.bytes},
                      [&](uint64_t offset, uint64_t before, uint64_t length) {
                        ++chunk.transfers;
                        transfer(*post.buffers, offset, std::span(buffer + before, length));
                      });
}

// The chunk's bytes in the rank's memory, if they are in one piece that the adapter can reach.
std::optional<ucx::HostRange> borrow(const Chunk& chunk, const Place& place, bool to_write) {
  const RunningFlow& flow = *chunk.flow;
  const Post& post = flow.operation.post_of(place.rank);
  if (chunk.bytes < kMinUnstagedChunkBytes || !post.buffers->is_exported(place.side)) return {};
  const BlockList& blocks = place.side == Side::send ? post.call->send : post.call->recv;
  Extent last_run;
  blocks.for_each_run({place.offset + chunk.index * flow.chunk_bytes, chunk.bytes},
                      [&](uint64_t offset, uint64_t /*before*/, uint64_t length) {
                        last_run = {offset, length};
                      });
  if (last_run.bytes != chunk.bytes) return {};
  return post.buffers->lend(place.side, last_run, to_write);
}

// From now on the chunk has no use for its buffers, and is done when its transfer is.
void skip_staging(Chunk& chunk) {
  chunk.stage = Chunk::Stage::delivering;
  chunk.flow->delivered = std::max(chunk.flow->delivered, chunk.index + 1);
}

}  // namespace

Executor::Executor(Pool& pool, Network& network)
    : pool_(pool),
      network_(network),
      make_spare_([this](uint64_t bytes) { return make_spare(pool_, *this, bytes); }) {}

Executor::~Executor() {
  for (const auto& [id, operation] : operations_) {
    for (const auto& [number, flow] : operation.flows()) {
      for (const Chunk& chunk : flow.chunks) {
        if (chunk.stage == Chunk::Stage::done) continue;
        for (size_t i = 0; i < flow.buffers_per_chunk(); ++i) pool_.give_back(chunk.buffers[i]);
      }
    }
  }
}

void Executor::post(const OperationId& id, std::shared_ptr<const Layout> layout, uint32_t rank,
                    Post post, const AddFlows& add_flows) {
  RunningOperation& operation = open(id);
  operation.post(std::move(layout), rank, std::move(post), add_flows);
  settle(operation);
}

Post* Executor::ungranted(const OperationId& id) {
  const auto found = operations_.find(id);
  if (found == operations_.end() || found->second.flows().size() != 1) return nullptr;
  RunningOperation& operation = found->second;
  const RunningFlow& flow = operation.flows().begin()->second;
  return flow.send && flow.granted == 0 ? &operation.post_of(operation.posted().front()) : nullptr;
}

void Executor::drop_ungranted(const OperationId& id) {
  count_streams(known(id).first_flow(), -1);
  operations_.erase(id);
}

// Starts the operation's new flows, or forgets it if it is over.
void Executor::settle(RunningOperation& operation) {
  for (RunningFlow* flow : operation.take_new_flows()) {
    count_streams(*flow, 1);
    update(*flow);
  }
  if (operation.finished()) operations_.erase(OperationId(operation.id()));
}

void Executor::take_offer(uint32_t service, const Offer& offer) {
  if (RunningFlow* flow = open(offer.stream.operation).take_offer(service, offer)) {
    return update(*flow);
  }
  unwanted_.emplace(Clock::now() + grace_for(offer.bytes), std::pair(service, offer.stream));
}

void Executor::take_in_early(Clock::time_point now) {
  const auto not_due = unwanted_.upper_bound(now);
  for (auto entry = unwanted_.begin(); entry != not_due; entry = unwanted_.erase(entry)) {
    grant_early(entry->second.first, entry->second.second);
  }
}

// A late rank then finds its data on its own DPU, and an eager send need not wait for it.
// Only whole streams are taken, so a send with a grant is sure to end.
void Executor::grant_early(uint32_t service, const StreamId& stream) {
  const auto found = operations_.find(stream.operation);
  if (found == operations_.end()) return;
  RunningOperation::Inbound* inbound = found->second.inbound({service, stream.tag});
  if (inbound == nullptr || inbound->flow != nullptr || !inbound->early.empty()) return;
  const uint64_t chunk_bytes = inbound->chunk_bytes;
  if (inbound->offered != (inbound->bytes + chunk_bytes - 1) / chunk_bytes) return;
  for (Pool::SetAside& buffer : pool_.set_aside(inbound->offered)) {
    const uint64_t before = inbound->early.size() * chunk_bytes;
    Chunk chunk{.bytes = std::min(chunk_bytes, inbound->bytes - before), .transfers = 1};
    inbound->early.push_back({std::move(chunk), std::move(buffer)});
  }
  if (inbound->early.empty()) return;
  network_.grant(service, {stream, inbound->offered, /*is_early=*/true});
}

void Executor::take_grant(uint32_t service, const Grant& grant) {
  // A later grant may have overtaken it, or its send may have been withdrawn.
  const auto found = operations_.find(grant.stream.operation);
  if (found == operations_.end()) return;
  RunningFlow* flow = found->second.outbound({service, grant.stream.tag});
  if (flow == nullptr) return;
  flow->granted = std::max(flow->granted, grant.chunks);
  // Not before the last: until then its receiver would take our leaving for a loss.
  flow->is_claimed |= !grant.is_early && grant.chunks >= flow->chunk_count();
  end_if_done(*flow);
}

Executor::Landing Executor::land(uint32_t service, const StreamId& stream, uint64_t index,
                                 size_t bytes) {
  RunningOperation::Inbound* inbound = known(stream.operation).inbound({service, stream.tag});
  if (inbound == nullptr) fail(Errc::protocol, "a peer sent a chunk of an unknown stream");
  if (index < inbound->early.size() && inbound->early[index].buffer) {
    EarlyChunk& early = inbound->early[index];
    if (early.chunk.bytes == bytes && !std::exchange(early.chunk.received[0], true)) {
      return {{early.buffer.get(), bytes}, early.chunk};
    }
  } else if (inbound->flow != nullptr) {
    for (Chunk& chunk : inbound->flow->chunks) {
      if (chunk.index != index || chunk.bytes != bytes || chunk.received[inbound->source]) continue;
      chunk.received[inbound->source] = true;
      return {{chunk.buffers[inbound->flow->get_buffers() + inbound->source], bytes}, chunk};
    }
  }
  fail(Errc::protocol, "a peer sent a chunk that was not granted");
}

std::optional<ucx::HostRange> Executor::land_unstaged(Chunk& chunk) {
  if (chunk.flow == nullptr) return {};
  const RunningFlow& flow = *chunk.flow;
  if (flow.buffers_per_chunk() != 1 || flow.puts.size() != 1 || flow.send) return {};
  const auto range = borrow(chunk, flow.puts.front(), /*to_write=*/true);
  if (range) skip_staging(chunk);
  return range;
}

bool Executor::send_unstaged(Chunk& chunk) {
  const RunningFlow& flow = *chunk.flow;
  if (flow.gets.size() != 1 || !flow.receives.empty() || !flow.puts.empty() || !flow.send) {
    return false;
  }
  const auto range = borrow(chunk, flow.gets.front(), /*to_write=*/false);
  if (!range) return false;
  skip_staging(chunk);
  const auto [service, tag] = flow.operation.key_of(*flow.send);
  network_.send_unstaged(service, {flow.operation.id(), tag}, chunk.index, *range, chunk);
  return true;
}

void Executor::finished(Chunk& chunk) {
  if (--chunk.transfers > 0) return;
  if (chunk.flow != nullptr) return ready_.push_back(&chunk);
  if (chunk.heir != nullptr && --chunk.heir->transfers == 0) ready_.push_back(chunk.heir);
}

bool Executor::run() {
  bool worked = false;
  while (!ready_.empty()) {
    Chunk* chunk = ready_.front();
    ready_.pop_front();
    advance(*chunk);
    worked = true;
  }
  return (waiting_count_ > 0 && start_chunks()) || worked;
}

std::vector<std::pair<uint32_t, Overdue>> Executor::find_overdue() {
  std::vector<std::pair<uint32_t, Overdue>> overdue;
  for (auto& [id, operation] : operations_) {
    for (const uint32_t rank : operation.overdue_ranks()) {
      overdue.emplace_back(rank, Overdue{operation.layout().tag, id.sequence});
    }
  }
  return overdue;
}

bool Executor::expects(uint32_t service) const {
  if (!needs(service)) return false;
  for (const auto& [id, operation] : operations_) {
    for (const auto& [number, flow] : operation.flows()) {
      if (flow.expects(service)) return true;
    }
  }
  return false;
}

RunningOperation& Executor::open(const OperationId& id) {
  return operations_.try_emplace(id, id, make_spare_).first->second;
}

RunningOperation& Executor::known(const OperationId& id) {
  const auto found = operations_.find(id);
  if (found == operations_.end()) fail(Errc::protocol, "a peer named an unknown operation");
  return found->second;
}

// Acts on a change in what a flow may do.
void Executor::update(RunningFlow& flow) {
  const RunningOperation& operation = flow.operation;
  if (flow.send && flow.offered < flow.available()) {
    flow.offered = flow.available();
    const auto [service, tag] = operation.key_of(*flow.send);
    network_.offer(
        service,
        {{operation.id(), tag}, operation.signature(), flow.bytes, flow.offered, flow.chunk_bytes});
  }
  if (!flow.queued && chunks_in_turn(flow) > 0) {
    flow.queued = true;
    (is_copy(flow) ? copies_ : waiting_[flow.level]).push_back(&flow);
    if (!is_copy(flow)) ++waiting_count_;
  }
}

// Flows of a level take turns.
bool Executor::start_chunks() {
  bool started = false;
  for (uint32_t level = 0; level <= kMaxLevel; ++level) {
    auto& queue = waiting_[level];
    while (!queue.empty() && pool_.can_take(queue.front()->buffers_per_chunk(), level)) {
      RunningFlow& flow = *queue.front();
      queue.pop_front();
      --waiting_count_;
      take_turn(flow);
      started = true;
    }
  }
  return started;
}

bool Executor::can_start_copy() const {
  return !copies_.empty() && pool_.can_take(copies_.front()->buffers_per_chunk(), 0);
}

bool Executor::start_copy() {
  if (!can_start_copy()) return false;
  RunningFlow& flow = *copies_.front();
  copies_.pop_front();
  take_turn(flow);
  return true;
}

// The flow has room for one chunk at least, and the pool has buffers for it.
void Executor::take_turn(RunningFlow& flow) {
  flow.queued = false;
  const uint64_t end = flow.started + chunks_in_turn(flow);
  do {
    start_chunk(flow);
  } while (flow.started < end && pool_.can_take(flow.buffers_per_chunk(), flow.level));
  for (const Stream& stream : flow.receives) {
    const auto [service, tag] = flow.operation.key_of(stream);
    network_.grant(service, {{flow.operation.id(), tag}, flow.started});
  }
  update(flow);
}

void Executor::start_chunk(RunningFlow& flow) {
  Chunk& chunk = flow.chunks.emplace_back();
  chunk.flow = &flow;
  chunk.index = flow.started++;
  chunk.bytes = std::min(flow.chunk_bytes, flow.bytes - chunk.index * flow.chunk_bytes);
  for (size_t i = 0; i < flow.buffers_per_chunk(); ++i) chunk.buffers[i] = pool_.take();

  chunk.transfers = static_cast<uint32_t>(flow.buffers_per_chunk());
  if (send_unstaged(chunk)) return;
  take_over_early(chunk);
  while (chunk.gets_started < flow.get_buffers()) start_get(chunk);
}

// The chunk trades its fresh buffers for those that were set aside for it, filled or not.
void Executor::take_over_early(Chunk& chunk) {
  const RunningFlow& flow = *chunk.flow;
  for (size_t source = 0; source < flow.receives.size(); ++source) {
    auto& all = flow.operation.inbound(flow.operation.key_of(flow.receives[source]))->early;
    if (all.empty()) continue;
    EarlyChunk& early = all[chunk.index];
    char*& own = chunk.buffers[flow.get_buffers() + source];
    Pool::GiveBack{&pool_}(std::exchange(own, early.buffer.release()));
    chunk.received[source] = early.chunk.received[0];
    early.chunk.heir = &chunk;
    if (early.chunk.transfers == 0) finished(chunk);
  }
}

void Executor::start_get(Chunk& chunk) {
  const RunningFlow& flow = *chunk.flow;
  char* buffer = chunk.buffers[std::min(chunk.gets_started, 1U)];
  const Place& place = flow.gets[chunk.gets_started++];
  for_each_run(chunk, place, buffer, [&](RankBuffers& from, uint64_t offset, std::span<char> part) {
    from.get(place.side, offset, part, chunk);
  });
  finished(chunk);
}

void Executor::advance(Chunk& chunk) {
  if (chunk.stage == Chunk::Stage::delivering) return retire(chunk);
  const RunningFlow& flow = *chunk.flow;
  if (!flow.swap) {
    const auto reduce = [&](size_t buffer) {
      flow.operation.reducer()(chunk.buffers[0], chunk.buffers[buffer], chunk.bytes);
    };
    // Local ranks pass through the second buffer one by one, so their number costs no memory.
    if (chunk.gets_started < flow.gets.size()) {
      reduce(1);
      chunk.transfers = 1;
      return start_get(chunk);
    }
    for (size_t i = 1; i < flow.buffers_per_chunk(); ++i) reduce(i);
  }
  deliver(chunk);
}

void Executor::deliver(Chunk& chunk) {
  RunningFlow& flow = *chunk.flow;
  const RunningOperation& operation = flow.operation;
  chunk.stage = Chunk::Stage::delivering;
  chunk.transfers = 1;
  flow.delivered = std::max(flow.delivered, chunk.index + 1);
  if (flow.send) {
    ++chunk.transfers;
    const auto [service, tag] = operation.key_of(*flow.send);
    network_.send(service, {operation.id(), tag}, chunk.index, {chunk.buffers[0], chunk.bytes},
                  chunk);
  }
  for (size_t i = 0; i < flow.puts.size(); ++i) {
    if (chunk.index < flow.put_from[i]) continue;
    const Place& place = flow.puts[i];
    char* buffer = chunk.buffers[flow.swap && i + 1 == flow.puts.size() ? 1 : 0];
    for_each_run(chunk, place, buffer, [&](RankBuffers& to, uint64_t offset, std::span<char> part) {
      to.put(place.side, offset, part, chunk);
    });
  }
  finished(chunk);
}

void Executor::retire(Chunk& chunk) {
  RunningFlow& flow = *chunk.flow;
  chunk.stage = Chunk::Stage::done;
  for (size_t i = 0; i < flow.buffers_per_chunk(); ++i) pool_.give_back(chunk.buffers[i]);
  while (!flow.chunks.empty() && flow.chunks.front().stage == Chunk::Stage::done) {
    flow.chunks.pop_front();
    ++flow.done;
  }
  for (RunningFlow* follower : flow.followers) update(*follower);
  end_if_done(flow);
}

void Executor::end_if_done(RunningFlow& flow) {
  if (flow.done < flow.chunk_count() || !flow.is_claimed) return update(flow);
  count_streams(flow, -1);
  RunningOperation& operation = flow.operation;
  operation.flow_done(flow);
  settle(operation);
}

void Executor::count_streams(const RunningFlow& flow, int change) {
  const auto count = [&](const Stream& stream) {
    const uint32_t service = flow.operation.key_of(stream).first;
    if (change > 0) network_.need(service);
    if ((flows_with_[service] += change) == 0) flows_with_.erase(service);
  };
  if (flow.send) count(*flow.send);
  for (const Stream& stream : flow.receives) count(stream);
}

}  // namespace dpuo::daemon
