#include "daemon/server/resources.hpp"

#include <malloc.h>

#include <bit>

#include "common/sys/log.hpp"

namespace dpuo::daemon {

void Resources::warm_up() {
  try {
    start_network(1);
  } catch (const Error& error) {
    log_debug("daemon", "{}", error.what());  // the first rank will be told
  }
}

void Resources::start_network(size_t endpoints) {
  // UCX takes its choice of transport from a context, which can change only between sessions.
  constexpr size_t kFewEndpoints = 32;
  const size_t size_class = std::bit_ceil(std::max(endpoints, kFewEndpoints));
  if (!network_ || (network_->uses_rdma() && !registered_pool_ && size_class != tuned_for_)) {
    network_.emplace(ucx::Context::Reach::network, setup.ucx,
                     ucx::Purpose{.endpoints = endpoints, .imports_memory = unstaged});
    tuned_for_ = size_class;
  }
}

const ucx::Context& Resources::network(size_t endpoints) {
  start_network(endpoints);
  if (!registered_pool_) {
    registered_pool_.emplace(*network_, pool.memory().data(), pool.memory().size(),
                             ucx::Registration::Access::read_write);
  }
  return *network_;
}

const ucx::Context& Resources::shared_memory() {
  if (!shared_memory_) shared_memory_.emplace(ucx::Context::Reach::shared_memory);
  return *shared_memory_;
}

void Resources::rest() {
  registered_pool_.reset();
  pool.trim();
  malloc_trim(0);
}

}  // namespace dpuo::daemon
