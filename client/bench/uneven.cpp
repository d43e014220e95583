// Blocking collectives among ranks whose loads differ from step to step. It is plain MPI, and every
// run has the same loads: compare whole runs.
#include <cstdio>
#include <random>

#include "client/bench/collective.hpp"
#include "client/bench/commands.hpp"
#include "client/bench/timing.hpp"

namespace dpuo::bench {
namespace {

double mean_step(const Settings& settings, const std::string& name, uint64_t bytes) {
  Collective collective("i" + name, bytes);
  collective.run_blocking();  // connects
  collective.clear();
  std::mt19937 random(world_rank());
  const double begin = StartLine().wait();
  for (int step = 0; step < settings.calls; ++step) {
    // Asleep, so that ranks which share a core behave as if each had its own.
    sleep_until(now() + static_cast<double>(random() % (2 * settings.load_us + 1)));
    collective.run_blocking();
  }
  const double took = largest_of_all_ranks(now() - begin);
  collective.verify(Mode::offload);
  return took / settings.calls;
}

}  // namespace

void uneven(const Settings& settings) {
  const double mean = mean_step(settings, settings.blocking_operation, settings.block_bytes);
  if (world_rank() != 0) return;
  std::printf(settings.csv ? "operation,bytes,ranks,step_ms\n%s,%lu,%d,%.2f\n"
                           : "%s of %lu bytes, %d ranks: %.2f ms a step. The data was right.\n",
              settings.blocking_operation.c_str(), settings.block_bytes, world_size(), mean / 1e3);
}

}  // namespace dpuo::bench
