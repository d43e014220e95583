// The beginning and the end of a rank's Runtime.
#include "client/mpi/startup/offload.hpp"

#include <cstring>

#include "client/mpi/hooks/hooks.hpp"
#include "client/mpi/policy/communicator.hpp"
#include "client/mpi/requests/completion.hpp"
#include "client/mpi/requests/errors.hpp"
#include "common/sys/log.hpp"

namespace dpuo::mpi {
namespace {

// The program's communicators still refer to it. A leak checker must find it too.
Runtime* volatile retired = nullptr;

HostFacts ask_host(const Loader& loader, MPI_Comm self) {
  HostFacts facts;
  int level = MPI_THREAD_SINGLE;
  check(PMPI_Query_thread(&level), "MPI_Query_thread");
  facts.threaded = level == MPI_THREAD_MULTIPLE;

  auto* query = reinterpret_cast<int (*)()>(loader.find("MPIX_Query_cuda_support"));
  facts.takes_device_memory = query != nullptr && query() != 0;

  // Open MPI and MPICH's ch4 device never cancel a send.
  std::vector<char> version(MPI_MAX_LIBRARY_VERSION_STRING + 1);
  int length = 0;
  PMPI_Get_library_version(version.data(), &length);
  facts.cancels_sends = std::strstr(version.data(), "ch3") != nullptr;
  facts.hangs_on_failed_request =
      facts.threaded && std::strstr(version.data(), "Open MPI v4") != nullptr;

  char byte = 0;
  facts.refuses_aliased_blocks =
      host.Gather(&byte, 1, MPI_BYTE, &byte, 1, MPI_BYTE, 0, self) != MPI_SUCCESS;

  const int* largest_tag = nullptr;
  int found = 0;
  check(PMPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&largest_tag), &found),
        "MPI_Comm_get_attr");
  facts.largest_tag = found != 0 ? *largest_tag : INT_MAX;
  return facts;
}

// The program may have freed requests that are still pending, or left messages unreceived.
void end_messages(Runtime& runtime) {
  MPI_Request all_here = MPI_REQUEST_NULL;
  host.Ibarrier(runtime.world, &all_here);
  for (int done = 0; done == 0;) {
    runtime.session->progress();
    check(test_one(runtime.requests, &all_here, &done, MPI_STATUS_IGNORE), "MPI_Test");
  }
  host.Barrier(runtime.world);  // no receive will be posted any more
  runtime.session->withdraw_messages();
}

// MPI_Finalize deletes the attributes of MPI_COMM_SELF first, newest first. So this runs after the
// program's own callbacks, which may still communicate, and while MPI still works.
int stop(MPI_Comm /*comm*/, int /*key*/, void* /*value*/, void* /*extra*/) {
  Runtime& runtime = *active;
  try {
    if (runtime.session) {
      runtime.stalls->stop();
      if (runtime.rules.p2p) end_messages(runtime);
      runtime.recovery->finish();  // our daemon may still be sending for us until all are here
    }
    runtime.report.finish(runtime);
  } catch (const std::exception& error) {
    tell_user(error.what());
  }
  retired = std::exchange(active, nullptr);
  Communicator::forget_all();
  runtime.requests.clear();
  runtime.session.reset();
  PMPI_Comm_free(&runtime.world);
  PMPI_Comm_free(&runtime.self);
  return MPI_SUCCESS;
}

}  // namespace

void offload_from_now_on(const Loader& loader, std::unique_ptr<client::Session> session,
                         std::vector<uint32_t> host_of, MPI_Comm world, const Rules& rules,
                         const Report::Wishes& wishes) {
  MPI_Comm self = duplicate_for_us(MPI_COMM_SELF);
  active = new Runtime(std::move(session), std::move(host_of), world, self, rules, wishes,
                       ask_host(loader, self));
  int key = MPI_KEYVAL_INVALID;
  check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop, &key, nullptr),
        "MPI_Comm_create_keyval");
  check(PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr), "MPI_Comm_set_attr");
  PMPI_Comm_free_keyval(&key);
  Communicator::adopt_world(*active);
  end_step_with_rank();
  try {
    if (active->stalls) active->stalls->start_answering();
  } catch (const std::system_error& error) {
    if (!active->recovery->absorbs(error, {})) throw;
  }
  install_collectives(loader);
  install_constructors(loader);
  install_completions(loader);
  if (wishes.measures) install_observed(loader);
  if (!rules.p2p && !wishes.measures) return;
  install_messages(loader);
  install_probes(loader);
}

}  // namespace dpuo::mpi
