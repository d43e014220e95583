#include "daemon/algorithms/algorithms.hpp"

#include "common/sys/error.hpp"

namespace dpuo::daemon::algorithms {

AddFlows algorithm_for(Kind kind) {
  switch (traits_of(kind).algorithm) {
    case Algorithm::pairs:
      return pairs;
    case Algorithm::allgather:
      return allgather;
    case Algorithm::bcast:
      return bcast;
    case Algorithm::allreduce:
      return allreduce;
    case Algorithm::reduce:
      return reduce;
    case Algorithm::reduce_scatter:
      return reduce_scatter;
    case Algorithm::message:
      break;
  }
  fail(Errc::invalid, "{} is not a collective", name_of(kind));
}

}  // namespace dpuo::daemon::algorithms
