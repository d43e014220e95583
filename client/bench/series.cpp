// The mean time of a call in a short run, with the first calls counted, since that is where a
// choice of route costs most. It is plain MPI and does the same work in every run: compare whole
// runs.
#include <cstdio>

#include "client/bench/collective.hpp"
#include "client/bench/commands.hpp"
#include "client/bench/timing.hpp"

namespace dpuo::bench {
namespace {

double mean_call(const Settings& settings, const std::string& name, uint64_t bytes, int work) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);  // so that nothing is known of this series yet
  std::vector<Collective> window(settings.window, Collective(name, bytes, comm));
  const auto units = static_cast<int64_t>((work * bytes + (1 << 20) - 1) >> 20);

  MPI_Barrier(MPI_COMM_WORLD);
  const double begin = now();
  for (int call = 0; call < settings.calls; ++call) {
    for (Collective& collective : window) collective.post(Mode::offload);
    if (call >= settings.work_from) compute(units);
    for (Collective& collective : window) collective.wait(Mode::offload);
    MPI_Barrier(comm);  // timed too, since routes may be agreed on in it
  }
  const double took = largest_of_all_ranks(now() - begin);

  for (const Collective& collective : window) collective.verify(Mode::offload);
  MPI_Comm_free(&comm);
  return took / settings.calls;
}

}  // namespace

void series(const Settings& settings) {
  const bool prints = world_rank() == 0;
  if (prints) {
    std::printf(settings.csv ? "%s,%s,%s,%s\n" : "%-22s%10s%8s%12s\n", "operation", "bytes", "work",
                "mean_us");
  }
  for (const std::string& name : settings.operations) {
    for (const uint64_t bytes : settings.sizes) {
      for (const int work : settings.work) {
        const double mean = mean_call(settings, name, bytes, work);
        if (!prints) continue;
        std::printf(settings.csv ? "%s,%lu,%d,%.1f\n" : "%-22s%10lu%8d%12.1f\n", name.c_str(),
                    bytes, work, mean);
      }
    }
  }
}

}  // namespace dpuo::bench
