#pragma once

#include <span>
#include <unordered_map>

#include "client/mpi/core/host.hpp"
#include "client/mpi/core/thread_lock.hpp"
#include "client/mpi/report/summary.hpp"

namespace dpuo::mpi {

// What a call sends or receives, by its arguments.
struct Traffic {
  Route route = Route::never;  // before when=faster has its say
  uint64_t size = 0;           // of its message or largest block
  bool crosses_nodes = false;
  uint64_t sent_by_route = 0;  // to other nodes
  uint64_t sent_small = 0;     // the same for the small blocks of a split call
};

// Measures each MPI function for advise and report. A function is its place in Host.
class Observer {
 public:
  // Times are in nanoseconds.
  struct Span {
    uint64_t begin;
    uint64_t end;
  };

  explicit Observer(bool threaded);

  // `request` is what the call has made, or MPI_REQUEST_NULL.
  void add_call(size_t function, Span span, const Traffic& traffic, MPI_Request request,
                bool persistent);
  void add_start(size_t function, Span span, std::span<const MPI_Request> requests);
  // The requests as the call got them and left them. `completes_all` tells of persistent ones.
  void add_wait(size_t function, Span span, std::span<const MPI_Request> before,
                std::span<const MPI_Request> after, bool completes_all);
  void forget(MPI_Request request);

  // Collective. Fills in rank 0's summary.
  void sum_up(MPI_Comm world, Summary& summary) const;

 private:
  struct Row {
    uint64_t calls = 0;
    uint64_t inter_node_bytes = 0;
    uint64_t in_mpi = 0;
    uint64_t requests = 0;
    uint64_t post_to_wait = 0;
    uint64_t smallest = UINT64_MAX;
    uint64_t largest = 0;
  };
  struct Posted {
    size_t function;
    Traffic traffic;
    bool persistent;
    bool active = false;
    bool awaited = false;
    uint64_t at = 0;
    uint64_t outside_before = 0;  // the rank's time outside MPI until then
    uint64_t gained = 0;
  };
  enum Gain : size_t { kAll, kAsSet, kBelowMinSize, kGains };

  void count(size_t function, const Traffic& traffic);
  void activate(Posted& posted, uint64_t now) const;

  ThreadLock mutex_;
  std::vector<Row> rows_;
  std::array<uint64_t, kRoutes> bytes_by_route_{};
  std::array<uint64_t, kGains> gains_{};
  uint64_t in_mpi_ = 0;
  std::unordered_map<MPI_Request, Posted> posted_;
  std::vector<Posted*> found_;
};

}  // namespace dpuo::mpi
