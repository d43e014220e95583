#pragma once

#include <array>
#include <string>
#include <vector>

#include "client/policy/route.hpp"

// What one rank has measured, or several together. Times are in nanoseconds.
namespace dpuo::mpi {

using policy::Form;
using policy::kRoutes;
using policy::Route;

struct FunctionTotals {
  std::string name;
  uint64_t calls = 0;
  uint64_t uncounted_calls = 0;  // of these: on communicators whose ranks we cannot place
  uint64_t inter_node_bytes = 0;
  uint64_t smallest = UINT64_MAX;  // message or block
  uint64_t largest = 0;
  uint64_t in_mpi = 0;    // with the waits for its requests
  uint64_t requests = 0;  // that were waited for
  uint64_t post_to_wait = 0;
  uint64_t ranks_inside = 0;  // whose call has not returned yet
  void fields(auto& io) {
    io(name, calls, uncounted_calls, inter_node_bytes, smallest, largest, in_mpi, requests,
       post_to_wait, ranks_inside);
  }
};

// An instruction of the program, in terms that hold on every rank.
struct CodeAddress {
  std::string object;  // the path of the program or library; empty if unknown
  uint64_t offset = 0;
  void fields(auto& io) { io(object, offset); }
  bool operator==(const CodeAddress&) const = default;
};

// The calls from one place in the program that concern one kind of request and take one route.
struct CallSite {
  enum class Step : uint8_t { blocks, posts, waits };

  CodeAddress address;
  std::string function;
  std::string posted_by;  // for a wait: what made its largest request
  Step step = Step::blocks;
  Route route = Route::never;
  bool dpu_is_faster = false;  // by the profile, even with no computation
  uint64_t largest = 0;
  uint64_t lost = 0;
  // Sums over the calls that were looked at.
  uint64_t samples = 0;
  uint64_t duration = 0;
  uint64_t window = 0;
  void fields(auto& io) {
    io(address, function, posted_by, step, route, dpu_is_faster, largest, lost, samples, duration,
       window);
  }
};

// Each is for the rank with the most.
struct Gains {
  // Upper bounds.
  uint64_t overlap = 0;  // over all requests between nodes
  uint64_t overlap_as_set = 0;
  uint64_t overlap_below_min_size = 0;
  uint64_t blocking = 0;  // over the blocking collectives that the profile shows to be faster
  // From the profile.
  uint64_t predicted = 0;
  uint64_t predicted_blocking = 0;  // what blocking=on adds
  void fields(auto& io) {
    io(overlap, overlap_as_set, overlap_below_min_size, blocking, predicted, predicted_blocking);
  }
};

struct Measurements {
  static constexpr size_t kMaxSites = 24;

  uint64_t ranks = 0;
  uint64_t offloaded_bytes = 0;
  std::array<uint64_t, kRoutes> inter_node_bytes_by_route{};
  Gains gains;
  std::vector<FunctionTotals> functions;
  std::vector<CallSite> sites;
  void fields(auto& io) {
    io(ranks, offloaded_bytes, inter_node_bytes_by_route, gains, functions, sites);
  }

  // Afterwards both lists begin with what took most time, and only kMaxSites sites are left.
  void add(const Measurements& other);
  [[nodiscard]] uint64_t inter_node_bytes() const;
  // A receive cannot see its sender's route, so it counts as fit for the DPU whenever its buffer is
  // large. Only the senders' bytes show whether anything is.
  [[nodiscard]] bool has_bytes_for_dpu() const;
};

// Measurements climb a tree of ranks to rank 0. It is flat, so that they arrive fresh.
struct RankTree {
  static constexpr int64_t kChildren = 32;

  RankTree(int own, int size)
      : rank(own),
        parent(static_cast<int>((own - 1) / kChildren)),
        first_child(static_cast<int>(std::min<int64_t>(own * kChildren + 1, size))),
        children(static_cast<int>(std::min<int64_t>(kChildren, size - first_child))) {}

  int rank;
  int parent;  // not of rank 0
  int first_child;
  int children;
};

}  // namespace dpuo::mpi
