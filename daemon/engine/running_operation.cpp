#include "daemon/engine/running_operation.hpp"

#include <algorithm>
#include <utility>

#include "common/sys/error.hpp"

namespace dpuo::daemon {
namespace {

constexpr uint32_t kSpare = UINT32_MAX;  // in place of a rank
constexpr uint32_t kManyFlows = 16;
constexpr uint64_t kTicksUntilOverdue = 8;

void check_blocks(const Post& post) {
  if (post.call->send.span() > post.buffers->size(Side::send) ||
      post.call->recv.span() > post.buffers->size(Side::recv)) {
    fail(Errc::invalid, "a block lies outside its rank's buffer");
  }
}

void match_bytes(uint64_t sent, uint64_t expected) {
  if (sent == expected) return;
  fail(Errc::invalid, "a rank sends a block of {} bytes where its receiver expects {}", sent,
       expected);
}

// Short flows get smaller chunks to fill the pipeline, unless there are enough flows to do that:
// a chunk costs the daemon the same at any size. Both ends of a stream work this out alike.
uint64_t chunk_bytes_for(uint64_t flow_bytes, const RunningOperation& operation) {
  const Traits& traits = operation.call_of(operation.posted().front()).traits();
  const bool has_flow_for_each = traits.is_all_to_all() || traits.algorithm == Algorithm::allgather;
  if (has_flow_for_each && operation.layout().size() >= kManyFlows) return kBufferBytes;
  if (flow_bytes <= kBufferBytes) return kBufferBytes / 4;
  return flow_bytes <= 4 * kBufferBytes ? kBufferBytes / 2 : kBufferBytes;
}

}  // namespace

RunningFlow::RunningFlow(Flow plan, RunningOperation& owner, FlowId own_id)
    : Flow(std::move(plan)),
      operation(owner),
      id(own_id),
      chunk_bytes(chunk_bytes_for(bytes, owner)),
      put_from(puts.size()) {}

uint64_t RunningFlow::available() const {
  uint64_t count = chunk_count();
  if (leader != nullptr && leader->bytes_done() < bytes) count = leader->bytes_done() / chunk_bytes;
  for (size_t i = 0; i < receives.size(); ++i) count = std::min(count, offered_to_us[i]);
  return count;
}

bool RunningFlow::expects(uint32_t service) const {
  const auto is_with = [&](const Stream& stream) {
    return operation.key_of(stream).first == service;
  };
  if (send && is_with(*send) && (granted < chunk_count() || !is_claimed)) return true;
  for (size_t i = 0; i < receives.size(); ++i) {
    const auto missing = [i](const Chunk& chunk) { return !chunk.received[i]; };
    if (is_with(receives[i]) &&
        (started < chunk_count() || std::any_of(chunks.begin(), chunks.end(), missing))) {
      return true;
    }
  }
  return false;
}

const Operation& RunningOperation::call_of(uint32_t rank) const {
  return *members_.at(rank).post.call;
}

void RunningOperation::match_signature(uint64_t signature) {
  if (signature_.value_or(signature) != signature) {
    fail(Errc::invalid,
         "the ranks disagree about a group's collective number {}: "
         "its kind, size, root, datatype "
         "or use of in-place differs",
         id_.sequence + 1);
  }
  signature_ = signature;
}

void RunningOperation::post(std::shared_ptr<const Layout> layout, uint32_t rank, Post post,
                            const AddFlows& add_flows) {
  const Operation& call = *post.call;
  check_blocks(post);
  match_signature(call.signature());
  if (members_.contains(rank)) fail(Errc::protocol, "a rank posted one operation twice");
  if (!layout_) {
    layout_ = std::move(layout);
  } else if (layout != layout_ && layout->members != layout_->members) {
    fail(Errc::invalid, "two groups share an id");
  }
  if (call.traits().reduces) reducer_ = reducer_for(call.type, call.op);

  members_[rank] = {std::move(post), 1};
  posted_.push_back(rank);
  add_flows(*this, rank, call);
  release(rank);
}

void RunningOperation::pace(uint32_t rank, uint32_t count, std::function<void(uint32_t)> step) {
  Member& member = members_.at(rank);
  member.step = std::move(step);
  member.steps = count;
  paced_ = true;
  hold(rank);  // until its last step
  due_.push_back(rank);
}

std::vector<RunningFlow*> RunningOperation::take_new_flows() {
  while (!due_.empty()) {
    const uint32_t rank = due_.back();
    due_.pop_back();
    Member& member = members_.at(rank);
    while (member.steps_taken < member.steps && member.holds < kMaxOpenFlows) {
      member.step(member.steps_taken++);
      if (member.steps_taken == member.steps) release(rank);
    }
  }
  return std::exchange(new_flows_, {});
}

void RunningOperation::use(const Place& place, uint64_t bytes) {
  hold(place.rank);
  const Operation& call = call_of(place.rank);
  // A message may be longer than its buffer. The executor then drops the rest.
  if (call.traits().algorithm == Algorithm::message) return;
  if (place.offset + bytes > (place.side == Side::send ? call.send : call.recv).bytes()) {
    fail(Errc::invalid, "a block lies outside its rank's buffer");
  }
}

FlowId RunningOperation::add(Flow flow) {
  if (flow.bytes == 0 || flow.level > kMaxLevel || flow.receives.size() > kMaxReceives) {
    fail(Errc::system, "an algorithm made a flow that cannot run");
  }
  const FlowId id = next_flow_++;
  RunningFlow& added = flows_.try_emplace(id, std::move(flow), *this, id).first->second;
  new_flows_.push_back(&added);
  for (const Place& place : added.gets) use(place, added.bytes);
  for (const Place& place : added.puts) use(place, added.bytes);
  if (added.after) {
    added.leader = &flows_.at(*added.after);
    flows_.at(*added.after).followers.push_back(&added);
  }
  if (added.send) {
    outbound_[key_of(*added.send)] = &added;
    added.is_claimed = call_of(posted_.front()).is_eager;
  }
  for (uint32_t source = 0; source < added.receives.size(); ++source) {
    Inbound& stream = inbound_[key_of(added.receives[source])];
    if (stream.offered > 0) match_bytes(stream.bytes, added.bytes);
    added.offered_to_us[source] = stream.offered;
    stream.flow = &added;
    stream.source = source;
  }
  return id;
}

uint64_t RunningOperation::join(FlowId id, Place put) {
  RunningFlow& flow = flows_.at(id);
  if (flow.delivered == flow.chunk_count()) return flow.bytes;
  use(put, flow.bytes);
  flow.puts.push_back(put);
  flow.put_from.push_back(flow.delivered);
  return flow.delivered * flow.chunk_bytes;
}

std::optional<Place> RunningOperation::open_spare(uint64_t bytes) {
  std::unique_ptr<RankBuffers> buffers = make_spare_(bytes);
  if (!buffers) return std::nullopt;
  const Operation whole{.recv = BlockList({{0, 0, bytes}})};
  members_[kSpare] = {{std::make_shared<const Operation>(whole), std::move(buffers)}};
  return Place{kSpare, Side::recv, 0};
}

void RunningOperation::hold(uint32_t rank) {
  Member& member = members_.at(rank);
  if (!member.post.buffers) fail(Errc::system, "an algorithm used a rank that has completed");
  ++member.holds;
}

void RunningOperation::release(uint32_t rank) {
  Member& member = members_.at(rank);
  if (member.steps_taken < member.steps) due_.push_back(rank);
  if (--member.holds > 0) return;
  member.post.buffers->complete();
  member.post.buffers.reset();
  if (rank != kSpare) ++completed_;
}

RunningFlow* RunningOperation::take_offer(uint32_t service, const Offer& offer) {
  match_signature(offer.signature);
  Inbound& stream = inbound_[{service, offer.stream.tag}];
  if (!stream.early.empty()) fail(Errc::protocol, "a peer offered a stream twice");
  if (offer.chunk_bytes == 0 || offer.chunk_bytes > kBufferBytes) {
    fail(Errc::protocol, "a peer offered chunks of {} bytes", offer.chunk_bytes);
  }
  stream.bytes = offer.bytes;
  stream.chunk_bytes = offer.chunk_bytes;
  stream.offered = offer.chunks;
  if (stream.flow != nullptr) {
    match_bytes(offer.bytes, stream.flow->bytes);
    stream.flow->offered_to_us[stream.source] = offer.chunks;
  }
  return stream.flow;
}

RunningOperation::Inbound* RunningOperation::inbound(const StreamKey& key) {
  const auto found = inbound_.find(key);
  return found == inbound_.end() ? nullptr : &found->second;
}

RunningFlow* RunningOperation::outbound(const StreamKey& key) const {
  const auto found = outbound_.find(key);
  return found == outbound_.end() ? nullptr : found->second;
}

void RunningOperation::flow_done(RunningFlow& flow) {
  if (flow.send) outbound_.erase(key_of(*flow.send));
  for (const Stream& stream : flow.receives) inbound_.erase(key_of(stream));
  for (const Place& place : flow.gets) release(place.rank);
  for (const Place& place : flow.puts) release(place.rank);
  if (paced_) flows_.erase(FlowId{flow.id});
}

bool RunningOperation::finished() const {
  if (posted_.empty() || completed_ < posted_.size() || !inbound_.empty()) return false;
  // A rank with nothing to exchange never posts a pairwise kind. If one posts later, it starts
  // afresh.
  return all_posted() || call_of(posted_.front()).traits().sizes == Sizes::pairwise;
}

std::vector<uint32_t> RunningOperation::overdue_ranks() {
  std::vector<uint32_t> ranks;
  if (!members_.contains(kSpare) || completed_ < posted_.size() ||
      ++lonely_ticks_ % kTicksUntilOverdue != 0) {
    return ranks;
  }
  for (const uint32_t rank : layout_->locals) {
    if (!members_.contains(rank)) ranks.push_back(layout_->members[rank]);
  }
  return ranks;
}

}  // namespace dpuo::daemon
