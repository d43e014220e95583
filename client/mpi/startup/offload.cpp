// The beginning and the end of a rank's Runtime.
#include "client/mpi/startup/offload.hpp"

#include <climits>

#include "client/mpi/core/session_dpu.hpp"
#include "client/mpi/hooks/hooks.hpp"
#include "client/mpi/standby/standby.hpp"
#include "common/sys/log.hpp"

namespace dpuo::mpi {
namespace {

// The session, and what works on it beside the program's calls.
struct Attachment {
  Attachment(std::unique_ptr<client::Session> started, bool must_survive)
      : session(std::move(started)), port(*session, must_survive), stalls(*session) {}

  std::unique_ptr<client::Session> session;
  SessionDpu port;
  Stalls stalls;
  std::optional<Standby> standby;
};

Attachment* attachment = nullptr;
Report* report = nullptr;
// The program's communicators still refer to it. A leak checker must find it too.
Interposer* volatile retired = nullptr;

HostFacts ask_host(const Loader& loader, MPI_Comm self) {
  HostFacts facts;
  int level = MPI_THREAD_SINGLE;
  check(PMPI_Query_thread(&level), "MPI_Query_thread");
  facts.threaded = level == MPI_THREAD_MULTIPLE;

  auto* query = reinterpret_cast<int (*)()>(loader.find("MPIX_Query_cuda_support"));
  facts.takes_device_memory = query != nullptr && query() != 0;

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

// Collective. Throws on all ranks if step() has thrown on any.
void on_all_ranks(MPI_Comm world, const auto& step) {
  std::array<char, 512> cause{};
  int first_to_fail = INT_MAX;
  try {
    step();
  } catch (const std::exception& error) {
    std::string_view(error.what()).copy(cause.data(), cause.size() - 1);
    first_to_fail = rank_in(world);
  }
  check(host.Allreduce(MPI_IN_PLACE, &first_to_fail, 1, MPI_INT, MPI_MIN, world), "MPI_Allreduce");
  if (first_to_fail == INT_MAX) return;
  check(host.Bcast(cause.data(), cause.size(), MPI_BYTE, first_to_fail, world), "MPI_Bcast");
  fail(Errc::system, "rank {} cannot stand by for its DPU: {}", first_to_fail, cause.data());
}

void stand_by(Attachment& attached, MPI_Comm world) {
  client::Session& session = *attached.session;
  session.outlive_silence();
  std::exception_ptr failure;
  TcpWires::Address own;
  try {
    own = attached.standby
              .emplace(attached.port, session.rank(), session.ranks_key(), session.local_address())
              .address();
  } catch (const Error&) {
    failure = std::current_exception();
  }
  std::vector<TcpWires::Address> all(size_of(world));
  check(host.Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, world),
        "MPI_Allgather");
  on_all_ranks(world, [&] {
    if (failure) std::rethrow_exception(failure);
    attached.stalls.start_answering();
    attached.standby->start(std::move(all));
  });
}

// A receive that failed with the DPU has left its message behind. If MPICH finds one, it leaves
// MPI_Finalize before the barrier in which the other ranks wait.
void discard_unreceived() {
  for (;;) {
    int found = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status{};
    host.Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, &message, &status);
    if (found == 0) return;
    std::vector<char> bytes(std::min<uint64_t>(bytes_in(status), INT_MAX));
    host.Mrecv(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, &message, &status);
  }
}

// The program may have freed requests that are still pending, or left messages unreceived.
void await_all_ranks(Interposer& rank) {
  MPI_Request all_here = MPI_REQUEST_NULL;
  host.Ibarrier(rank.world, &all_here);
  for (int done = 0; done == 0 || !rank.messages.flush();) {
    rank.dpu->progress();
    rank.messages.tend();
    check(host.Test(&all_here, &done, MPI_STATUS_IGNORE), "MPI_Test");
  }
  if (!rank.offloads_messages()) return;
  rank.messages.settle_freed();
  host.Barrier(rank.world);  // no receive will be posted any more
  rank.messages.inbox.tend();
  attachment->session->withdraw_messages();
  host.Barrier(rank.world);  // our daemon may still be sending for us until all are here
  if (rank.dpu->failure() != nullptr) discard_unreceived();
}

// Rank 0 may not have heard of a failure that came late.
void stand_down(Standby& standby, const client::Session& session, MPI_Comm world) {
  standby.stop();
  int first_to_know = session.failed() ? static_cast<int>(session.rank()) : INT_MAX;
  if (standby.has_warned()) first_to_know = -1;
  check(host.Allreduce(MPI_IN_PLACE, &first_to_know, 1, MPI_INT, MPI_MIN, world), "MPI_Allreduce");
  if (first_to_know == static_cast<int>(session.rank())) Standby::warn(session.failure().what());
}

// MPI_Finalize deletes the attributes of MPI_COMM_SELF first, newest first. So this runs after the
// program's own callbacks, which may still communicate, and while MPI still works.
int stop(MPI_Comm /*comm*/, int /*key*/, void* /*value*/, void* /*extra*/) {
  Interposer& rank = *active;
  try {
    if (attachment != nullptr) {
      attachment->stalls.stop();
      await_all_ranks(rank);
      if (attachment->standby) stand_down(*attachment->standby, *attachment->session, rank.world);
    }
    report->finish(attachment != nullptr ? attachment->session.get() : nullptr);
  } catch (const std::exception& error) {
    tell_user(error.what());
  }
  retired = std::exchange(active, nullptr);
  Communicator::forget_all();
  rank.messages.clear();
  rank.requests.clear();
  rank.probes.clear();
  rank.dpu = nullptr;
  rank.stalls = nullptr;
  delete std::exchange(attachment, nullptr);
  delete std::exchange(report, nullptr);
  free_handle(rank.never_done);
  host.Comm_free(&rank.world);
  host.Comm_free(&rank.self);
  return MPI_SUCCESS;
}

}  // namespace

void offload_from_now_on(const Loader& loader, std::unique_ptr<client::Session> session, Job job,
                         MPI_Comm world, const Report::Wishes& wishes) {
  if (session) {
    auto attached = std::make_unique<Attachment>(std::move(session), job.rules.must_survive);
    job.rules.must_survive ? stand_by(*attached, world) : attached->stalls.start_answering();
    attachment = attached.release();
  }
  MPI_Comm self = duplicate_for_us(MPI_COMM_SELF);
  active = new Interposer(std::move(job), world, self, ask_host(loader, self));
  if (attachment != nullptr) {
    active->dpu = attachment->standby ? &attachment->standby->port() : &attachment->port;
    active->stalls = &attachment->stalls;
  }
  report = new Report(*active, wishes);
  int key = MPI_KEYVAL_INVALID;
  check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, stop, &key, nullptr),
        "MPI_Comm_create_keyval");
  check(PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr), "MPI_Comm_set_attr");
  PMPI_Comm_free_keyval(&key);
  Communicator::adopt_world(*active);
  end_step_with_rank();
  install_collectives(loader);
  install_constructors(loader);
  install_completions(loader);
  if (active->is_measured) install_observed(loader);
  if (!active->rules.p2p && !active->is_measured) return;
  install_messages(loader);
  install_probes(loader);
}

}  // namespace dpuo::mpi
