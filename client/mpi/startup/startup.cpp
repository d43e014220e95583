// Inside MPI_Init: the ranks find each other, agree on their settings and attach to their daemons.
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <numeric>
#include <string>
#include <utility>

#include "client/mpi/core/errors.hpp"
#include "client/mpi/startup/offload.hpp"
#include "client/mpi/startup/roll_call.hpp"
#include "common/sys/error.hpp"
#include "common/sys/log.hpp"
#include "common/sys/socket.hpp"
#include "common/text/text.hpp"
#include "config/job/rank_setup.hpp"

namespace dpuo::mpi {
namespace {

struct Agreement {
  Job job;
  Report::Wishes wishes;
};

// Open MPI and MPICH's ch4 device never cancel a send. A cancelled one would leave its note behind.
bool host_cancels_sends() {
  std::vector<char> version(MPI_MAX_LIBRARY_VERSION_STRING + 1);
  int length = 0;
  PMPI_Get_library_version(version.data(), &length);
  return std::strstr(version.data(), "ch3") != nullptr;
}

// All take rank 0's, since nodes may have read the site's file at different times.
Profile agree_on_profile(MPI_Comm world) {
  std::string bytes = wire::encode(rank_profile());
  auto length = static_cast<int>(bytes.size());
  check(host.Bcast(&length, 1, MPI_INT, 0, world), "MPI_Bcast");
  bytes.resize(length);
  check(host.Bcast(bytes.data(), length, MPI_BYTE, 0, world), "MPI_Bcast");
  return wire::decode<Profile>(bytes);
}

// Takes the most cautious of the ranks' settings.
Agreement agree_on_settings(MPI_Comm world, const Options& options) {
  enum {
    kMinSize,
    kMinSizeGiven,
    kNotBlocking,
    kNoP2p,
    kRequire,
    kAdapt,
    kAdvise,
    kMeasure,
    kPrint,
    kUnasked,
    kProfile,
    kFields
  };
  const bool asked = !get_variable(kByDefaultVariable);
  const bool prints = options.report || (options.advise && asked);
  const uint64_t min_size = options.min_size.value_or(kDefaultMinSize);
  int64_t fields[kFields];
  fields[kMinSize] = static_cast<int64_t>(std::clamp<uint64_t>(min_size, 1, INT64_MAX));
  fields[kMinSizeGiven] = options.min_size_is_builtin ? 0 : 1;
  fields[kNotBlocking] = options.blocking ? 0 : 1;
  fields[kNoP2p] = options.p2p && !host_cancels_sends() ? 0 : 1;
  fields[kRequire] = options.mode == Mode::prefer ? 0 : 1;
  fields[kAdapt] = options.when == When::faster ? 1 : 0;
  fields[kAdvise] = options.advise ? 1 : 0;
  fields[kMeasure] = options.report || options.advise || !options.report_file.empty() ? 1 : 0;
  fields[kPrint] = prints ? 1 : 0;
  fields[kUnasked] = asked ? 0 : 1;
  fields[kProfile] = rank_profile().rows.empty() ? 0 : 1;
  check(host.Allreduce(MPI_IN_PLACE, fields, kFields, MPI_INT64_T, MPI_MAX, world),
        "MPI_Allreduce");
  const Rules rules{.min_size = static_cast<uint64_t>(fields[kMinSize]),
                    .min_size_given = fields[kMinSizeGiven] != 0,
                    .blocking = fields[kNotBlocking] == 0,
                    .p2p = fields[kNoP2p] == 0,
                    .must_survive = fields[kRequire] == 0,
                    .adapts = fields[kAdapt] != 0,
                    .advises = fields[kAdvise] != 0,
                    .asked = fields[kUnasked] == 0};
  return {{.rules = rules,
           .profile = fields[kProfile] != 0 ? agree_on_profile(world) : Profile{},
           .is_measured = fields[kMeasure] != 0},
          {fields[kPrint] != 0, options.report_file}};
}

// Numbers the hosts by their names, as a session does.
std::vector<uint32_t> find_hosts(MPI_Comm world) {
  const std::string name = host_name();
  const uint64_t own = std::accumulate(name.begin(), name.end(), uint64_t{0}, mix);
  std::vector<uint64_t> all(size_of(world));
  check(host.Allgather(&own, 1, MPI_UINT64_T, all.data(), 1, MPI_UINT64_T, world), "MPI_Allgather");
  std::unordered_map<uint64_t, uint32_t> numbers;
  std::vector<uint32_t> host_of;
  host_of.reserve(all.size());
  for (const uint64_t hash : all)
    host_of.push_back(numbers.try_emplace(hash, numbers.size()).first->second);
  return host_of;
}

// Under mpirun the variables may be those of its per-node helper, and under Slurm's PMI-2 MPICH 5.0
// does not know which ranks share a node.
int local_rank(MPI_Comm world) {
  const std::vector<uint32_t> hosts = find_hosts(world);
  const auto own = hosts.begin() + rank_in(world);
  return static_cast<int>(std::count(hosts.begin(), own, *own));
}

int allgather(const void* send, void* recv, size_t bytes, void* world) {
  if (bytes > INT_MAX) return MPI_ERR_COUNT;
  const int count = static_cast<int>(bytes);
  return host.Allgather(send, count, MPI_BYTE, recv, count, MPI_BYTE,
                        *static_cast<MPI_Comm*>(world));
}

void warn_of_fallback(const std::string& cause) {
  tell_user(sformat("warning: collectives run on the hosts: {}", cause));
}

void start(const Loader& loader, const Options& options) {
  find_host_functions(loader);

  if (const std::optional<Absence> absence = call_the_roll(loader, options.mode != Mode::prefer)) {
    if (options.mode != Mode::prefer) {
      if (!absence->ours_to_tell) sleep(2);  // the rank that knows most ends the step first
      end_step(absence->message);
    }
    if (absence->ours_to_tell && !options.advise) warn_of_fallback(absence->message);
    if (absence->ours_to_tell && options.advise && !get_variable(kByDefaultVariable)) {
      tell_user(sformat("warning: there will be no advice: {}", absence->message));
    }
    return;
  }

  MPI_Comm world = duplicate_for_us(MPI_COMM_WORLD);
  Agreement agreed = agree_on_settings(world, options);
  Job& job = agreed.job;
  if (job.rules.advises) {
    job.host_of = find_hosts(world);
    return offload_from_now_on(loader, nullptr, job, world, agreed.wishes);
  }
  dpuo_bootstrap bootstrap{};
  bootstrap.rank = rank_in(world);
  bootstrap.size = size_of(world);
  bootstrap.local_rank = local_rank(world);
  bootstrap.allgather = allgather;
  bootstrap.arg = &world;
  std::unique_ptr<client::Session> session;
  try {
    session = std::make_unique<client::Session>(bootstrap);
    job.host_of = session->host_of();
    offload_from_now_on(loader, std::move(session), job, world, agreed.wishes);
  } catch (const Error& error) {  // the same on all ranks
    if (bootstrap.rank == 0 && !job.rules.must_survive) end_step(error.what());
    if (bootstrap.rank == 0) warn_of_fallback(error.what());
    host.Barrier(world);  // if the DPU was required, nobody gets past this
    host.Comm_free(&world);
  }
}

}  // namespace

extern "C" __attribute__((visibility("default"))) void dpuo_mpi_start_v3(const Loader* loader) {
  try {
    const std::optional<Options> options = rank_options();
    if (options && !options->off && options->mpi) start(*loader, *options);
  } catch (const std::exception& error) {
    end_step(error.what());
  }
}

}  // namespace dpuo::mpi
