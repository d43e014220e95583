// Open MPI takes in messages while MPI_Init waits for the ranks' addresses, and crashes on one that
// comes then. Its closing barrier should hold back the senders, but Slurm's may not wait, and the
// roll call sends at once. So we do the waiting, and early messages stay in the network.
#include "client/mpi/preload/fence.hpp"

#include <cstring>

#include "client/mpi/preload/libc.hpp"

namespace dpuo::mpi {
namespace {

struct Awaited {
  pmix_op_cbfunc_t callback;
  void* argument;
  sem_t called;
};

void call_and_wake(pmix_status_t status, void* argument) {
  auto* awaited = static_cast<Awaited*>(argument);
  awaited->callback(status, awaited->argument);
  sem_post(&awaited->called);
}

}  // namespace

bool collects_data(const pmix_info_t* directives, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const pmix_value_t& value = directives[i].value;
    if (std::strcmp(directives[i].key, PMIX_COLLECT_DATA) == 0) {
      return value.type == PMIX_BOOL && value.data.flag;
    }
  }
  return false;
}

pmix_status_t fence_and_wait(StartFence* start, const pmix_proc_t* processes, size_t process_count,
                             const pmix_info_t* directives, size_t count, pmix_op_cbfunc_t callback,
                             void* argument) {
  if (callback == nullptr || !collects_data(directives, count)) {
    return start(processes, process_count, directives, count, callback, argument);
  }
  Awaited awaited{callback, argument, {}};
  sem_init(&awaited.called, 0, 0);
  const pmix_status_t started =
      start(processes, process_count, directives, count, &call_and_wake, &awaited);
  // PMIx also calls back if it loses its server. Only a signal makes the wait fail.
  while (started == PMIX_SUCCESS && sem_wait(&awaited.called) != 0) {
  }
  sem_destroy(&awaited.called);
  return started;
}

}  // namespace dpuo::mpi
