#include "client/mpi/runtime.hpp"

#include "client/mpi/buffers/cuda.hpp"

namespace dpuo::mpi {

Runtime::Runtime(std::unique_ptr<client::Session> started, std::vector<uint32_t> host_by_rank,
                 MPI_Comm own_world, MPI_Comm own_self, const Rules& agreed, Report::Wishes wishes,
                 const HostFacts& found)
    : session(std::move(started)),
      world(own_world),
      self(own_self),
      rules(agreed),
      facts(found),
      rank(rank_in(world)),
      host_of(std::move(host_by_rank)),
      hosts(*std::max_element(host_of.begin(), host_of.end()) + 1),
      datatypes(self, facts.threaded),
      landings(facts.threaded),
      requests(world, facts.threaded),
      report(std::move(wishes), facts.threaded) {
  if (!session) return;
  recovery.emplace(*session, world, rules.must_survive, facts.threaded);
  stalls.emplace(*session);
}

bool Runtime::may_need_mirror() const {
  return !rules.advises && !facts.takes_device_memory && cuda::is_loaded();
}

}  // namespace dpuo::mpi
