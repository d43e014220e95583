#pragma once

#include <array>
#include <string>
#include <vector>

#include "client/policy/route_table.hpp"

// What all ranks together have measured, and its wording. This file knows nothing of MPI.
namespace dpuo::mpi {

using policy::Form;
using policy::kRoutes;
using policy::Route;

struct FunctionSummary {
  std::string name;
  uint64_t calls = 0;
  uint64_t inter_node_bytes = 0;
  uint64_t smallest = 0;  // message or block
  uint64_t largest = 0;
  double seconds_in_mpi = 0;  // with the waits for its requests
  uint64_t requests = 0;      // that were waited for
  double seconds_from_post_to_wait = 0;
};

// Messages below this never gain, whatever min-size is.
inline constexpr uint64_t kSmallestUsefulSize = 4 << 10;

struct Summary {
  bool is_advice = false;
  uint64_t ranks = 0;
  uint64_t nodes = 0;
  uint64_t min_size = 0;
  double seconds = 0;  // from MPI_Init to MPI_Finalize
  uint64_t offloaded_bytes = 0;
  std::array<uint64_t, kRoutes> inter_node_bytes_by_route{};
  // Each for the rank with the most: over all requests between nodes, over those that would be
  // offloaded, and over those that a lower min-size would add.
  double seconds_to_gain = 0;
  double seconds_to_gain_as_set = 0;
  double seconds_to_gain_below_min_size = 0;
  std::vector<FunctionSummary> functions;
  std::map<policy::SeriesKey, policy::Series> lessons;

  [[nodiscard]] uint64_t inter_node_bytes() const;
};

// "MPI_Ialltoall", or "MPI_Send_init".
std::string function_name(Kind kind, Form form);

std::string describe_share(const Summary& summary);
std::vector<std::string> describe_functions(const Summary& summary);
std::vector<std::string> describe_lessons(const Summary& summary);
// Whether offload would help, in plain words.
std::string verdict_of(const Summary& summary);
std::string to_json(const Summary& summary);

}  // namespace dpuo::mpi
