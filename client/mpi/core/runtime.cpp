#include "client/mpi/core/runtime.hpp"

namespace dpuo::mpi {

Runtime::Runtime(Job job, MPI_Comm own_world, MPI_Comm own_self, const HostFacts& found)
    : Job(std::move(job)),
      world(own_world),
      self(own_self),
      facts(found),
      rank(rank_in(world)),
      hosts(*std::max_element(host_of.begin(), host_of.end()) + 1),
      never_done(make_handle()),
      counters(is_measured),
      mutex(facts.threaded) {}

void Runtime::drive_host() {
  int done = 0;
  host.Test(&never_done, &done, MPI_STATUS_IGNORE);
}

}  // namespace dpuo::mpi
