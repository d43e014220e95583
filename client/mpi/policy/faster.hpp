#pragma once

#include <atomic>
#include <map>

#include "client/mpi/policy/route.hpp"
#include "client/mpi/policy/votes.hpp"

namespace dpuo::mpi {

class Communicator;

// The calls of one kind and size on one communicator, under when=faster.
struct Series {
  Trial trial;
  uint64_t trial_at = 0;  // of messages: the first turn of the running trial, or of the next

  // Of collectives:
  std::shared_ptr<Votes::Vote> vote;
  std::atomic<uint32_t> on_dpu = 0;  // that are pending
  bool vetoes = false;
};

// when=faster for one communicator.
class Faster {
 public:
  struct Turn {
    bool takes_dpu;
    Series* series = nullptr;
  };

  explicit Faster(Communicator& comm) : comm_(comm) {}
  ~Faster();
  Faster(const Faster&) = delete;
  Faster& operator=(const Faster&) = delete;

  // A sender decides alone.
  bool takes_message(uint64_t bytes);
  // All members call it for the same collectives, with the same size. In a pairwise kind that is 0,
  // and this rank may have no block that is large.
  Turn take_collective(Kind kind, Form form, uint64_t bytes, bool has_large_block);
  // For a collective that other members turn out not to have counted.
  void take_back_turn(Series& series);

 private:
  using Key = std::tuple<Kind, Form, int>;

  void begin_turn(Series& series, uint64_t bytes);
  Finding count(Votes::Vote& vote);
  void conclude(const Key& key, Series& series, const Finding& finding, uint64_t pause);

  Communicator& comm_;
  std::map<Key, Series> series_;
};

}  // namespace dpuo::mpi
