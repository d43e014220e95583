#pragma once

#include <unordered_map>

#include "common/sys/deadline.hpp"
#include "daemon/engine/running_operation.hpp"
#include "daemon/memory/pool.hpp"

namespace dpuo::daemon {

// Runs the schedules of one session, chunk by chunk, with buffers from the pool. It knows nothing
// of UCX. After an exception it can only be destroyed, once no transfer is under way.
class Executor {
 public:
  struct Landing {
    std::span<char> buffer;
    Chunk& chunk;
  };

  Executor(Pool& pool, Network& network);
  ~Executor();
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  void post(const OperationId& id, std::shared_ptr<const Layout> layout, uint32_t rank, Post post,
            const AddFlows& add_flows);
  // For an operation that is one flow to another daemon: its post, until that daemon has granted a
  // chunk. So long the post may be exchanged for one of the same length, or be dropped.
  Post* ungranted(const OperationId& id);
  void drop_ungranted(const OperationId& id);
  void take_offer(uint32_t service, const Offer& offer);
  void take_grant(uint32_t service, const Grant& grant);
  // Where an arriving chunk belongs. Call finished() once it is there.
  Landing land(uint32_t service, const StreamId& stream, uint64_t index, size_t bytes);
  // After land(): where in its rank's memory the chunk can go instead, if anywhere.
  static std::optional<ucx::HostRange> land_unstaged(Chunk& chunk);
  // One of a chunk's transfers is over. Only takes note, so it is safe in any callback.
  void finished(Chunk& chunk);

  // Both return whether they did anything. run() does all that can be done now, except to start
  // copies between local ranks: the caller chooses when those least delay the network.
  bool run();
  bool start_copy();
  [[nodiscard]] bool can_start_copy() const;
  // Lets streams come whose ranks are late. Call it again by next_early().
  void take_in_early(Clock::time_point now);
  [[nodiscard]] Clock::time_point next_early() const {
    return unwanted_.empty() ? Clock::time_point::max() : unwanted_.begin()->first;
  }

  // Whether a flow that involves the service is unfinished.
  [[nodiscard]] bool needs(uint32_t service) const { return flows_with_.contains(service); }
  // Whether the service has yet to send or grant a chunk. Slower.
  [[nodiscard]] bool expects(uint32_t service) const;
  [[nodiscard]] bool uses_network() const { return !flows_with_.empty(); }
  [[nodiscard]] bool idle() const { return operations_.empty(); }
  // Call it at each tick. Gives what to tell local ranks, by their world ranks.
  std::vector<std::pair<uint32_t, Overdue>> find_overdue();

 private:
  RunningOperation& open(const OperationId& id);
  RunningOperation& known(const OperationId& id);
  void settle(RunningOperation& operation);
  void update(RunningFlow& flow);
  void grant_early(uint32_t service, const StreamId& stream);
  bool start_chunks();
  void take_turn(RunningFlow& flow);
  void start_chunk(RunningFlow& flow);
  void take_over_early(Chunk& chunk);
  bool send_unstaged(Chunk& chunk);
  void start_get(Chunk& chunk);
  void advance(Chunk& chunk);
  void deliver(Chunk& chunk);
  void retire(Chunk& chunk);
  void end_if_done(RunningFlow& flow);
  void count_streams(const RunningFlow& flow, int change);

  Pool& pool_;
  Network& network_;
  RunningOperation::MakeSpare make_spare_;
  std::map<OperationId, RunningOperation> operations_;
  // Streams that were offered before their ranks posted, with their services, by when that is late.
  std::multimap<Clock::time_point, std::pair<uint32_t, StreamId>> unwanted_;
  std::array<std::deque<RunningFlow*>, kMaxLevel + 1> waiting_;  // for buffers, by level
  size_t waiting_count_ = 0;
  std::deque<RunningFlow*> copies_;  // the same, for flows that stay on this node
  std::deque<Chunk*> ready_;         // their transfers are over
  std::unordered_map<uint32_t, int64_t> flows_with_;
};

}  // namespace dpuo::daemon
