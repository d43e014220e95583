// All-to-alls, gathers, scatters and neighbourhood collectives: every block goes straight to its
// receiver's node, as soon as those two ranks have posted. In a gather or scatter all blocks must
// cross the root's link anyway, so with large ones a tree would only add hops.
#include "daemon/algorithms/algorithms.hpp"
#include "daemon/algorithms/steps.hpp"

namespace dpuo::daemon::algorithms {
namespace {

// In place, a block may be overwritten only after it was read. The lower rank's chunk travels
// first and the higher rank's comes back in exchange, so neither side waits with a buffer in hand.
void swap_block(Schedule& schedule, uint32_t rank, uint32_t other, Extent block) {
  if (block.bytes == 0 || other == rank) return;
  const Layout& layout = schedule.layout();
  const Place own{rank, Side::recv, block.offset};
  const Stream stream{layout.node_of[other],
                      pair_tag(std::min(rank, other), std::max(rank, other))};
  const uint64_t bytes = block.bytes;
  if (layout.is_local(other)) {
    if (const auto theirs = match_half(schedule, stream.tag, own, bytes)) {
      schedule.add({.bytes = bytes, .gets = {own, *theirs}, .puts = {*theirs, own}, .swap = true});
      schedule.release(other);
    }
  } else if (rank < other) {
    schedule.add({.bytes = bytes, .gets = {own}, .send = stream});
    schedule.add({.bytes = bytes, .receives = {stream}, .puts = {own}, .level = 2});
  } else {
    schedule.add({.bytes = bytes,
                  .gets = {own},
                  .receives = {stream},
                  .puts = {own},
                  .send = stream,
                  .swap = true,
                  .level = 1});
  }
}

// Both ends of a block take it in the step of the same number, and in each step every rank has
// another partner, so that no node is everybody's first.
struct Steps {
  [[nodiscard]] uint32_t receiver(uint32_t step) const { return (rank + step + 1) % size; }
  [[nodiscard]] uint32_t sender(uint32_t step) const { return (rank + size - step - 1) % size; }
  [[nodiscard]] uint32_t partner(uint32_t step) const { return (step + size - rank) % size; }

  // Those in which a sparse call has something to do.
  [[nodiscard]] std::vector<uint32_t> used_by(const Operation& call) const {
    std::vector<uint32_t> used;
    for (const Block& block : call.send.blocks()) {
      used.push_back((block.peer + size - rank - 1) % size);
    }
    for (const Block& block : call.recv.blocks()) {
      used.push_back(swaps ? (block.peer + rank) % size : (rank + size - block.peer - 1) % size);
    }
    std::sort(used.begin(), used.end());
    used.erase(std::unique(used.begin(), used.end()), used.end());
    return used;
  }

  void take(Schedule& schedule, const Operation& call, uint32_t step) const {
    if (swaps) return swap_block(schedule, rank, partner(step), call.recv.of(partner(step)));
    if (receiver(step) == rank && !call.moves_own_block) return;
    send_block(schedule, rank, receiver(step), call.send.of(receiver(step)));
    receive_block(schedule, sender(step), rank, call.recv.of(sender(step)));
  }

  uint32_t rank;
  uint32_t size;
  bool swaps;
};

}  // namespace

void pairs(Schedule& schedule, uint32_t rank, const Operation& call) {
  const Steps steps{rank, schedule.layout().size(),
                    call.in_place && call.traits().in_place == InPlace::swap};
  if (call.send.repeats() || call.recv.repeats()) {
    schedule.pace(rank, steps.size,
                  [&schedule, &call, steps](uint32_t step) { steps.take(schedule, call, step); });
  } else if (const std::vector<uint32_t> used = steps.used_by(call); !used.empty()) {
    schedule.pace(rank, used.size(), [&schedule, &call, steps, used](uint32_t index) {
      steps.take(schedule, call, used[index]);
    });
  }
}

}  // namespace dpuo::daemon::algorithms
