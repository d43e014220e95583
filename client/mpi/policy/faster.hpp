#pragma once

#include <atomic>
#include <map>

#include "client/mpi/policy/route.hpp"
#include "client/mpi/policy/trial.hpp"

namespace dpuo::mpi {

class Communicator;

// The calls of one kind and size on one communicator, under when=faster.
struct Series {
  Trial trial;
  uint64_t trial_at = 0;  // of messages: the first turn of the running trial, or of the next
};

// when=faster for one communicator.
class Faster {
 public:
  explicit Faster(Communicator& comm) : comm_(comm) {}
  ~Faster();
  Faster(const Faster&) = delete;
  Faster& operator=(const Faster&) = delete;

  // A sender decides alone.
  bool takes_message(uint64_t bytes);

 private:
  using Key = std::tuple<Kind, Form, int>;

  void begin_turn(Series& series, uint64_t bytes);
  void conclude(const Key& key, Series& series, const Finding& finding, uint64_t pause);

  Communicator& comm_;
  std::map<Key, Series> series_;
};

}  // namespace dpuo::mpi
