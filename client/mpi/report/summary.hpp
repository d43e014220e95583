#pragma once

#include <string>
#include <vector>

#include "client/mpi/report/measurements.hpp"
#include "client/mpi/report/site_names.hpp"
#include "client/policy/route_table.hpp"

// What rank 0 knows of a run. The files that word it know nothing of MPI.
namespace dpuo::mpi {

// Messages below this never gain, whatever min-size is.
inline constexpr uint64_t kSmallestUsefulSize = 4 << 10;
inline constexpr size_t kSitesInAReport = 5;

struct Summary {
  bool is_advice = false;
  bool is_complete = true;  // the run has reached MPI_Finalize
  bool has_profile = false;
  uint64_t ranks = 0;
  uint64_t nodes = 0;
  uint64_t min_size = 0;
  double seconds = 0;  // since MPI_Init
  Measurements measured;
  std::vector<NamedSite> sites;  // those that lose most
  std::map<policy::SeriesKey, policy::Series> lessons;
};

inline double to_seconds(uint64_t nanoseconds) {
  return static_cast<double>(nanoseconds) / 1e9;
}

std::string format_seconds(double seconds);

std::string describe_share(const Summary& summary);
// Traffic that is missing from the bytes between nodes.
std::vector<std::string> uncounted_traffic(const Summary& summary);
std::vector<std::string> describe_functions(const Summary& summary);
// `counts` are the rows of policy::Counters, summed over the ranks.
std::vector<std::string> describe_routes(const Summary& summary,
                                         const std::vector<uint64_t>& counts);
std::vector<std::string> describe_lessons(const Summary& summary);
std::vector<std::string> describe_sites(const Summary& summary);
std::string to_json(const Summary& summary);

}  // namespace dpuo::mpi
