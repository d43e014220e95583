// The CPU time of small calls on rank 0 while it has many large requests under way with the last
// rank. It is plain MPI: compare a run with offload and one without.
#include <mpi.h>

#include <cstdio>
#include <memory>

#include "client/bench/commands.hpp"
#include "client/bench/timing.hpp"
#include "common/sys/error.hpp"

namespace dpuo::bench {
namespace {

constexpr int kBacklogBytes = 64 << 10;
constexpr int kTimedCalls = 200;
enum Tag { kBacklogTag, kSmallTag, kUnusedTag };

// Requests in one of kBacklogStates. They stay so for as long as this lives.
class Backlog {
 public:
  Backlog(std::string state, int count, MPI_Comm comm)
      : state_(std::move(state)),
        count_(count),
        comm_(comm),
        other_(world_size() - 1 - world_rank()) {
    for (int i = 0; i < count_; ++i) add(i);
  }
  Backlog(const Backlog&) = delete;
  Backlog& operator=(const Backlog&) = delete;

  ~Backlog() {
    const bool receives = (state_ == "freed" && is_last_) || (state_ == "probed" && is_first_);
    for (int i = 0; receives && i < count_; ++i) {
      if (is_first_) {
        MPI_Mrecv(block_.data(), kBacklogBytes, MPI_BYTE, &matched_[i], MPI_STATUS_IGNORE);
      } else {
        MPI_Recv(block_.data(), kBacklogBytes, MPI_BYTE, other_, kBacklogTag, comm_,
                 MPI_STATUS_IGNORE);
      }
    }
    for (MPI_Request& request : requests) {
      if (state_ == "pending" || state_ == "wildcard") MPI_Cancel(&request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(comm_);  // only now are the freed sends known to be done with their buffer
  }

  std::vector<MPI_Request> requests;

 private:
  void add(int index) {
    if (state_ == "probed") {
      if (is_last_) send();
      if (is_first_)
        MPI_Mprobe(other_, kBacklogTag, comm_, &matched_.emplace_back(), MPI_STATUS_IGNORE);
    } else if (is_first_ && state_ == "freed") {
      send();
      MPI_Request_free(&requests.back());
      requests.pop_back();
    } else if (is_first_) {
      MPI_Irecv(&room_[static_cast<size_t>(index) * kBacklogBytes], kBacklogBytes, MPI_BYTE,
                state_ == "wildcard" ? MPI_ANY_SOURCE : other_, kBacklogTag, comm_,
                &requests.emplace_back());
      if (state_ == "cancelled") MPI_Cancel(&requests.back());
    }
  }

  void send() {
    MPI_Isend(block_.data(), kBacklogBytes, MPI_BYTE, other_, kBacklogTag, comm_,
              &requests.emplace_back());
  }

  std::string state_;
  int count_;
  MPI_Comm comm_;
  int other_;
  bool is_first_ = world_rank() == 0;
  bool is_last_ = world_rank() == world_size() - 1;
  std::vector<char> block_ = std::vector<char>(kBacklogBytes);
  // Nothing arrives here, so it takes no memory.
  std::unique_ptr<char[]> room_{new char[static_cast<size_t>(count_) * kBacklogBytes]};
  std::vector<MPI_Message> matched_;
};

void time_beside_backlog(const Settings& settings, const std::string& state, int count,
                         MPI_Comm comm) {
  Backlog backlog(state, count, comm);
  const int last = world_size() - 1;
  int word = 0;
  int found = 0;
  const auto time = [&](const char* name, const auto& call) {
    const double begin = thread_cpu_time();
    for (int i = 0; i < kTimedCalls; ++i) call(i);
    const double each = (thread_cpu_time() - begin) / kTimedCalls;
    if (world_rank() != 0) return;
    std::printf(settings.csv ? "%s,%d,%s,%.3f\n" : "%-12s%8d  %-12s%12.3f\n", state.c_str(), count,
                name, each);
  };
  const auto sum = [&](int) { MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, comm); };

  MPI_Barrier(comm);
  time("allreduce", sum);
  for (int i = 0; world_rank() == last && i < 3 * kTimedCalls; ++i) {
    MPI_Recv(&word, 1, MPI_INT, 0, kSmallTag, comm, MPI_STATUS_IGNORE);
  }
  if (world_rank() == 0) {
    MPI_Request idle = MPI_REQUEST_NULL;
    int unused = 0;
    MPI_Irecv(&unused, 1, MPI_INT, last, kUnusedTag, comm, &idle);
    time("test", [&](int) { MPI_Test(&idle, &found, MPI_STATUS_IGNORE); });
    MPI_Cancel(&idle);
    MPI_Wait(&idle, MPI_STATUS_IGNORE);
    time("iprobe", [&](int) { MPI_Iprobe(last, kUnusedTag, comm, &found, MPI_STATUS_IGNORE); });
    time("send", [&](int) { MPI_Send(&word, 1, MPI_INT, last, kSmallTag, comm); });

    const auto post_sends = [&] {
      std::vector<MPI_Request> sends(kTimedCalls);
      for (MPI_Request& send : sends) MPI_Isend(&word, 1, MPI_INT, last, kSmallTag, comm, &send);
      return sends;
    };
    std::vector<MPI_Request> sends = post_sends();
    time("wait", [&](int i) { MPI_Wait(&sends[i], MPI_STATUS_IGNORE); });

    // The backlog's own requests come first in the array, so that each call has to pass them.
    std::vector<MPI_Request>& all = backlog.requests;
    const size_t own = all.size();
    sends = post_sends();
    all.insert(all.end(), sends.begin(), sends.end());
    time("waitany", [&](int) {
      MPI_Waitany(static_cast<int>(all.size()), all.data(), &found, MPI_STATUS_IGNORE);
    });
    for (size_t i = own; i < all.size(); ++i) MPI_Wait(&all[i], MPI_STATUS_IGNORE);
    all.resize(own);
  }
  MPI_Barrier(comm);
}

}  // namespace

void pending(const Settings& settings) {
  if (world_size() < 2) fail(Errc::invalid, "pending needs two ranks, on two nodes");
  if (world_rank() == 0) {
    std::printf(settings.csv ? "%s,%s,%s,%s\n" : "%-12s%8s  %-12s%12s\n", "state", "count", "call",
                "cpu_us");
  }
  for (const int count : settings.counts) {
    for (const std::string& state : settings.states) {
      MPI_Comm comm = MPI_COMM_NULL;
      MPI_Comm_dup(MPI_COMM_WORLD, &comm);
      time_beside_backlog(settings, state, count, comm);
      MPI_Comm_free(&comm);
      std::fflush(stdout);
    }
  }
}

}  // namespace dpuo::bench
