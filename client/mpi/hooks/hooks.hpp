#pragma once

#include "client/mpi/completion/requests.hpp"
#include "client/mpi/core/errors.hpp"
#include "client/mpi/hooks/timed.hpp"
#include "client/mpi/messages/probes.hpp"

namespace dpuo::mpi {

// One rank's layers, as the hooks reach them.
struct Interposer : Runtime {
  using Runtime::Runtime;

  Datatypes datatypes{self};
  Messages messages{*this, datatypes};
  Probes probes{messages.inbox};
  Requests requests{*this, messages};
};

// A hook has no argument to carry it. Null outside MPI_Init and MPI_Finalize. It is never deleted,
// so a forked child's exit does nothing to the parent's connections.
inline Interposer* active = nullptr;

using Lock = std::unique_lock<ThreadLock>;

void install_collectives(const Loader& loader);
void install_constructors(const Loader& loader);
void install_completions(const Loader& loader);
void install_messages(const Loader& loader);
void install_probes(const Loader& loader);
void install_observed(const Loader& loader);

}  // namespace dpuo::mpi

// Installs hook<function, type of its counts, further arguments...> for both sizes of count.
#define DPUO_BOTH_COUNTS(name, hook, ...)                                     \
  DPUO_HOOK(loader, name, hook<&Host::name, int __VA_OPT__(, ) __VA_ARGS__>); \
  DPUO_HOOK(loader, name##_c, hook<&Host::name##_c, MPI_Count __VA_OPT__(, ) __VA_ARGS__>)
