#pragma once

#include <array>
#include <deque>
#include <list>
#include <memory>

#include "common/operation/reduce.hpp"
#include "daemon/engine/schedule.hpp"
#include "daemon/engine/transport.hpp"
#include "daemon/memory/pool.hpp"

// The executor's state: operations, their running flows, and those flows' chunks.
namespace dpuo::daemon {

class RunningOperation;
struct RunningFlow;

struct Chunk {
  enum class Stage : uint8_t { gathering, delivering, done };

  RunningFlow* flow = nullptr;  // none for that of an EarlyChunk
  uint64_t index = 0;
  size_t bytes = 0;
  // One or two for the gets, then one for each receive. Results build up in the first.
  std::array<char*, kMaxBuffersPerChunk> buffers{};
  uint32_t transfers = 0;  // under way
  uint32_t gets_started = 0;
  std::array<bool, kMaxReceives> received{};
  Stage stage = Stage::gathering;
  std::string header;     // for the network, while it sends the chunk
  Chunk* heir = nullptr;  // of an early one in mid-transfer: the flow's own, which has its buffer
};

// Room for a chunk that comes before the rank that wants it has posted.
struct EarlyChunk {
  Chunk chunk;
  Pool::SetAside buffer;  // until the flow's own chunk takes it over
};

struct RunningFlow : Flow {
  RunningFlow(Flow plan, RunningOperation& owner, FlowId own_id);

  [[nodiscard]] uint64_t chunk_count() const { return (bytes + chunk_bytes - 1) / chunk_bytes; }
  [[nodiscard]] size_t get_buffers() const { return std::min<size_t>(gets.size(), 2); }
  [[nodiscard]] size_t buffers_per_chunk() const { return get_buffers() + receives.size(); }
  [[nodiscard]] uint64_t bytes_done() const { return std::min(bytes, done * chunk_bytes); }
  // How many chunks its sources can give without waiting for a rank.
  [[nodiscard]] uint64_t available() const;
  [[nodiscard]] bool expects(uint32_t service) const;

  RunningOperation& operation;
  FlowId id;
  uint64_t chunk_bytes;
  const RunningFlow* leader = nullptr;  // see Flow::after
  std::vector<RunningFlow*> followers;
  std::vector<uint64_t> put_from;  // the first chunk of each put
  std::list<Chunk> chunks;         // from `done` to `started`
  bool queued = false;             // for buffers
  // Its receiver's rank has posted, or it need not know. A collective must: a rank that waits is
  // the one that finds out if the ranks disagree.
  bool is_claimed = true;
  // Counts of chunks.
  std::array<uint64_t, kMaxReceives> offered_to_us{};
  uint64_t offered = 0;
  uint64_t granted = 0;
  uint64_t started = 0;
  uint64_t delivered = 0;  // one past the highest that has gone to the sinks
  uint64_t done = 0;
};

// One operation on this daemon, from the first post or offer until its local ranks are done.
class RunningOperation final : public Schedule {
 public:
  using StreamKey = std::pair<uint32_t, uint64_t>;  // service and tag
  struct Inbound {
    RunningFlow* flow = nullptr;  // none until the rank that wants it has posted
    uint32_t source = 0;          // among the flow's receives
    uint64_t bytes = 0;
    uint64_t chunk_bytes = 0;
    uint64_t offered = 0;
    std::vector<EarlyChunk> early;  // all of its chunks, or none
  };
  using MakeSpare = std::function<std::unique_ptr<RankBuffers>(uint64_t bytes)>;

  RunningOperation(OperationId id, const MakeSpare& make_spare)
      : id_(id), make_spare_(make_spare) {}

  [[nodiscard]] const Layout& layout() const override { return *layout_; }
  [[nodiscard]] const std::vector<uint32_t>& posted() const override { return posted_; }
  [[nodiscard]] const Operation& call_of(uint32_t rank) const override;
  FlowId add(Flow flow) override;
  uint64_t join(FlowId id, Place put) override;
  std::optional<Place> open_spare(uint64_t bytes) override;
  void hold(uint32_t rank) override;
  void release(uint32_t rank) override;
  void pace(uint32_t rank, uint32_t count, std::function<void(uint32_t)> step) override;

  // Runs the algorithm.
  void post(std::shared_ptr<const Layout> layout, uint32_t rank, Post post,
            const AddFlows& add_flows);
  // Takes the paced steps that are due, and returns all flows added since the last call.
  std::vector<RunningFlow*> take_new_flows();
  // Returns the flow that it is for, if that exists yet.
  RunningFlow* take_offer(uint32_t service, const Offer& offer);
  // These two are null if there is none.
  [[nodiscard]] Inbound* inbound(const StreamKey& key);
  [[nodiscard]] RunningFlow* outbound(const StreamKey& key) const;
  // May destroy the flow.
  void flow_done(RunningFlow& flow);

  [[nodiscard]] Post& post_of(uint32_t rank) { return members_.at(rank).post; }
  [[nodiscard]] StreamKey key_of(const Stream& stream) const {
    return {layout_->services[stream.node], stream.tag};
  }
  [[nodiscard]] const OperationId& id() const override { return id_; }
  [[nodiscard]] uint64_t signature() const { return signature_.value_or(0); }
  [[nodiscard]] Reducer reducer() const { return reducer_; }
  [[nodiscard]] bool finished() const;
  // Call it at each tick. The world ranks for which alone it has waited for a good many.
  std::vector<uint32_t> overdue_ranks();
  [[nodiscard]] const std::map<FlowId, RunningFlow>& flows() const { return flows_; }
  [[nodiscard]] RunningFlow& first_flow() { return flows_.begin()->second; }

 private:
  struct Member {
    Post post;  // without buffers once it has completed
    size_t holds = 0;
    std::function<void(uint32_t)> step;
    uint32_t steps_taken = 0;
    uint32_t steps = 0;
  };

  void match_signature(uint64_t signature);
  void use(const Place& place, uint64_t bytes);

  OperationId id_;
  const MakeSpare& make_spare_;
  std::optional<uint64_t> signature_;
  std::shared_ptr<const Layout> layout_;
  Reducer reducer_ = nullptr;
  std::map<uint32_t, Member> members_;
  std::vector<uint32_t> posted_;
  size_t completed_ = 0;
  uint64_t lonely_ticks_ = 0;
  std::map<FlowId, RunningFlow> flows_;
  FlowId next_flow_ = 0;
  std::vector<RunningFlow*> new_flows_;
  bool paced_ = false;
  std::vector<uint32_t> due_;  // ranks that may have room for a step
  std::map<StreamKey, Inbound> inbound_;
  std::map<StreamKey, RunningFlow*> outbound_;
};

}  // namespace dpuo::daemon
