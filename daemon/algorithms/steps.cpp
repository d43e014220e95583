#include "daemon/algorithms/steps.hpp"

#include <algorithm>

#include "common/sys/error.hpp"

namespace dpuo::daemon::algorithms {

std::optional<Place> match_half(Schedule& schedule, uint64_t tag, Place place, uint64_t bytes) {
  const auto other = schedule.halves.extract(tag);
  if (!other) {
    schedule.halves[tag] = {place, bytes};
    schedule.hold(place.rank);
    return std::nullopt;
  }
  if (other.mapped().bytes != bytes) {
    fail(Errc::invalid, "ranks {} and {} of a group give {} and {} bytes for the same block",
         other.mapped().place.rank, place.rank, other.mapped().bytes, bytes);
  }
  return other.mapped().place;
}

void send_block(Schedule& schedule, uint32_t from, uint32_t to, Extent block) {
  if (block.bytes == 0) return;
  const Layout& layout = schedule.layout();
  const Place source{from, Side::send, block.offset};
  const uint64_t tag = pair_tag(from, to);
  if (!layout.is_local(to)) {
    send_to_nodes(schedule, source, block.bytes, {layout.node_of[to]}, tag);
  } else if (const auto target = match_half(schedule, tag, source, block.bytes)) {
    schedule.add({.bytes = block.bytes, .gets = {source}, .puts = {*target}});
    schedule.release(to);
  }
}

void receive_block(Schedule& schedule, uint32_t from, uint32_t to, Extent block) {
  if (block.bytes == 0) return;
  const Layout& layout = schedule.layout();
  const Place target{to, Side::recv, block.offset};
  const uint64_t tag = pair_tag(from, to);
  if (!layout.is_local(from)) {
    const Stream stream{layout.node_of[from], tag};
    schedule.add({.bytes = block.bytes, .receives = {stream}, .puts = {target}, .level = 1});
  } else if (const auto source = match_half(schedule, tag, target, block.bytes)) {
    schedule.add({.bytes = block.bytes, .gets = {*source}, .puts = {target}});
    schedule.release(from);
  }
}

void send_to_nodes(Schedule& schedule, Place from, uint64_t bytes,
                   const std::vector<uint32_t>& nodes, uint64_t tag, std::optional<FlowId> after) {
  if (bytes == 0) return;
  for (const uint32_t node : nodes) {
    schedule.add({.bytes = bytes, .gets = {from}, .send = Stream{node, tag}, .after = after});
  }
}

Hops hops_of_node(const Layout& layout, uint32_t origin, const Hops& of_dpu) {
  const std::vector<uint32_t>& beside_origin = layout.nodes_on[layout.dpu_of[origin]];
  const auto place =
      static_cast<size_t>(std::ranges::find(beside_origin, origin) - beside_origin.begin());
  const auto entry_of = [&](uint32_t dpu) {
    return layout.nodes_on[dpu][place % layout.nodes_on[dpu].size()];
  };
  const uint32_t own_dpu = layout.dpu_of[layout.self];
  if (entry_of(own_dpu) != layout.self) return {entry_of(own_dpu)};
  Hops hops;
  if (of_dpu.from) hops.from = entry_of(*of_dpu.from);
  for (const uint32_t dpu : of_dpu.to) hops.to.push_back(entry_of(dpu));
  for (const uint32_t node : layout.nodes_on[own_dpu]) {
    if (node != layout.self) hops.to.push_back(node);
  }
  return hops;
}

void share_block(Schedule& schedule, uint64_t tag, uint64_t bytes, Place kept, Place wanted) {
  Flow copy{.bytes = bytes, .gets = {kept}, .puts = {wanted}};
  if (const auto arrival = schedule.arrivals.find(tag); arrival != schedule.arrivals.end()) {
    copy.after = arrival->second;
    copy.bytes = schedule.join(arrival->second, wanted);
  }
  if (copy.bytes > 0) schedule.add(std::move(copy));
}

void when_all_posted(Schedule& schedule, uint32_t rank,
                     void (*build)(Schedule&, const Operation&)) {
  schedule.hold(rank);
  if (!schedule.all_posted()) return;
  if (schedule.call_of(rank).send.bytes() > 0) build(schedule, schedule.call_of(rank));
  for (const uint32_t local : schedule.layout().locals) schedule.release(local);
}

Flow reduce_step(const Layout& layout, const Tree& tree, Extent block, uint64_t tag) {
  Flow flow{.bytes = block.bytes, .level = tree.height};
  for (const uint32_t rank : layout.locals) flow.gets.push_back({rank, Side::send, block.offset});
  for (const uint32_t child : tree.children) flow.receives.push_back({child, tag});
  if (tree.parent) flow.send = Stream{*tree.parent, tag};
  return flow;
}

}  // namespace dpuo::daemon::algorithms
