#pragma once

#include <atomic>
#include <map>
#include <span>
#include <tuple>
#include <unordered_map>

#include "client/mpi/core/host.hpp"
#include "client/mpi/core/thread_lock.hpp"
#include "client/mpi/report/callers.hpp"
#include "client/mpi/report/prediction.hpp"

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

  // `is_shared`: several threads use it.
  Observer(bool is_shared, const Profile& profile);

  // Around each call, so that a snapshot can show one that takes minutes. Of several threads' calls
  // it knows at most the last.
  void enter(size_t function, uint64_t now) {
    entered_.store(function, std::memory_order_relaxed);
    entered_at_.store(now, std::memory_order_release);
  }
  void leave() { entered_at_.store(0, std::memory_order_relaxed); }

  // `request` is what the call has made, or MPI_REQUEST_NULL.
  void add_call(size_t function, Span span, const Traffic& traffic, MPI_Request request,
                bool persistent);
  void add_start(size_t function, Span span, std::span<const MPI_Request> requests);
  // The requests as the call got them and left them. `completes_all` tells of persistent ones.
  void add_wait(size_t function, Span span, std::span<const MPI_Request> before,
                std::span<const MPI_Request> after, bool completes_all);
  void forget(MPI_Request request);

  [[nodiscard]] Measurements snapshot(uint64_t now);

 private:
  struct Row : FunctionTotals {
    std::optional<Kind> kind;
  };
  struct Posted {
    size_t function;
    Traffic traffic;
    TransferTimes times;
    bool persistent;
    // The rest is for one run of the request.
    bool active = false;
    bool awaited = false;
    uint64_t at = 0;
    uint64_t outside_before = 0;  // the rank's time outside MPI until then
    uint64_t in_post = 0;
    uint64_t gained = 0;
    double explained = 0;  // of its lost time, by the profile
  };
  // What a call site is told of one call.
  struct Visit {
    size_t function;
    size_t posted_by;
    CallSite::Step step;
    Traffic traffic;
    uint64_t window = 0;
    bool dpu_is_faster = false;
  };

  void count(size_t function, const Traffic& traffic);
  void activate(Posted& posted, uint64_t now, uint64_t in_post) const;
  TransferTimes times_of(size_t function, const Traffic& traffic);
  bool predict_blocking(size_t function, const TransferTimes& times, uint64_t lost);
  // These three are about found_.
  void bound_gain(uint64_t waited, uint64_t outside);
  void predict_gain(uint64_t waited, uint64_t outside);
  [[nodiscard]] Visit visit_of_wait(size_t function, uint64_t outside) const;
  uint64_t time_to_charge(uint64_t duration);
  void charge_caller(const Visit& visit, uint64_t duration, uint64_t lost);

  ThreadLock mutex_;
  std::atomic<size_t> entered_ = 0;
  std::atomic<uint64_t> entered_at_ = 0;
  std::vector<Row> rows_;
  std::array<uint64_t, kRoutes> bytes_by_route_{};
  Gains gains_;
  uint64_t in_mpi_ = 0;
  std::unordered_map<MPI_Request, Posted> posted_;
  std::vector<Posted*> found_;
  bool has_profile_;
  Predictor predictor_;
  Callers callers_;
  uint64_t uncharged_ = 0;
  std::map<std::tuple<uintptr_t, size_t, size_t, Route>, CallSite> sites_;
};

}  // namespace dpuo::mpi
