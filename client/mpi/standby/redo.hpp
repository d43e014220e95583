#pragma once

#include <deque>
#include <functional>
#include <map>

#include "client/mpi/core/dpu.hpp"
#include "client/mpi/standby/redo_messages.hpp"
#include "common/wire/message.hpp"

namespace dpuo::mpi {

// A rank's own connections to the others. Frames for one rank arrive in order. Ranks are world
// ranks.
class Wires {
 public:
  virtual ~Wires() = default;
  virtual void send(uint32_t to, const Frame& frame) = 0;
  // Whether so much waits to be sent that no further data should be added.
  [[nodiscard]] virtual bool is_full() = 0;
};

// Does the DPUs' work over wires. Each rank fetches what it lacks straight from the buffers of
// those that have it, a piece at a time, so it needs no copies and no two ranks need be at the same
// call.
//
//   producer                 consumer
//   Offer          ──▶                    it has the operation, and this many bytes for the
//   consumer
//                  ◀──       Want         it has the operation
//   NothingYet     ──▶                    the answer to a Want for a message that may never be sent
//   Delivered      ──▶                    the answer of one whom the DPUs have told that all had it
//                  ◀──       Pull
//   Piece          ──▶
//                  ◀──       Enough       it has its result, from the DPUs or from these pieces
class Redo {
 public:
  // One rank's part. It ends when it has its result and all its consumers have theirs.
  struct Part {
    Work work;
    Run::State state = Run::State::pending;
    bool has_result = false;
    bool withdraws = false;  // a receive, unless its send is there
    bool is_offered = false;
    bool is_truncated = false;
    std::shared_ptr<char[]> copy;  // that the work reads from
  };
  using PartPtr = std::shared_ptr<Part>;

  // `has_ended` tells whether this rank has seen an operation through to its end on the DPU.
  Redo(Wires& wires, std::function<bool(const OperationId&)> has_ended)
      : wires_(wires), has_ended_(std::move(has_ended)) {}

  void add(const PartPtr& part);
  void withdraw(Part& part);
  // Throws Errc::protocol.
  void take(uint32_t from, const Frame& frame);
  // Serves the pulls that had to wait for room.
  void resume();
  void lose_all();

 private:
  // Bytes that one producer has for this rank.
  struct Source {
    uint32_t rank;  // in the world
    Extent block;
    std::optional<uint64_t> offered;
  };
  // Has one piece under way. A reduction is one stream over all sources; else each has its own.
  struct Stream {
    OperationId id;
    size_t source = 0;
    uint64_t offset = 0;
    std::string sum;
  };
  struct Task {
    PartPtr part;
    std::map<uint32_t, Extent> consumers;  // that have yet to say Enough
    std::vector<Source> sources;
    std::map<uint32_t, size_t> source_of;
    size_t offers_missing = 0;
    size_t streams_left = 0;
  };

  void on_want(uint32_t from, const redo::Want& want);
  void on_delivered(uint32_t from, const OperationId& id);
  void on_offer(Task& task, uint32_t from, uint64_t bytes);
  void on_piece(const redo::Piece& piece);
  void start_streams();
  void pull_next(uint64_t number);
  void take_result(Task& task);
  void send(uint32_t to, const auto& message) { wires_.send(to, to_frame(message)); }
  void end_if_done(const OperationId& id);
  Task* find(const OperationId& id);

  Wires& wires_;
  std::function<bool(const OperationId&)> has_ended_;
  std::map<OperationId, Task> tasks_;
  std::multimap<OperationId, std::pair<uint32_t, uint64_t>> early_offers_;
  std::deque<Stream> waiting_;
  std::map<uint64_t, Stream> streams_;
  uint64_t last_stream_ = 0;
  std::deque<std::pair<uint32_t, redo::Pull>> pulls_;
};

}  // namespace dpuo::mpi
