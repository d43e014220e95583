#include "client/ucc/context.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>

#include "client/ucc/request.hpp"
#include "common/sys/last_words.hpp"
#include "common/sys/socket.hpp"
#include "common/text/text.hpp"
#include "config/job/rank_setup.hpp"

namespace dpuo::ucc {
namespace {

// It waits for as long as UCC would for the same ranks.
int allgather(const void* send, void* recv, size_t bytes, void* argument) {
  const Oob& oob = *static_cast<const Oob*>(argument);
  void* request = nullptr;
  Status status = oob.allgather(const_cast<void*>(send), recv, bytes, oob.info, &request);
  if (status != Status::ok) return 1;
  while ((status = oob.test(request)) == Status::in_progress) sched_yield();
  oob.free(request);
  return status == Status::ok ? 0 : 1;
}

template <class Record>
std::vector<Record> gather(Oob& oob, const Record& record) {
  std::vector<Record> all(oob.size);
  if (allgather(&record, all.data(), sizeof record, &oob) != 0) {
    fail(Errc::system, "the out-of-band allgather of the UCC context failed");
  }
  return all;
}

// Its size must never change, so that ranks of different releases can tell each other so.
struct Wishes {
  uint64_t version = 1;
  uint64_t host = 0;
  uint64_t min_size = 0;
  uint8_t min_size_given = 0;
  uint8_t required = 0;
  uint8_t report = 0;
  std::array<uint8_t, 37> spare{};
};

Wishes own_wishes() {
  const Options options = rank_options().value_or(Options{});
  const std::string host = host_name();
  return {.host = std::accumulate(host.begin(), host.end(), uint64_t{0}, mix),
          .min_size = options.min_size.value_or(kDefaultMinSize),
          .min_size_given = static_cast<uint8_t>(!options.min_size_is_builtin),
          .required = static_cast<uint8_t>(options.mode != Mode::prefer),
          .report = static_cast<uint8_t>(options.report)};
}

}  // namespace

std::shared_ptr<Context> Context::attach(const Oob& oob, void* handle, bool for_open_mpi) {
  auto context = std::make_shared<Context>();
  context->handle = handle;
  context->oob_ = oob;
  context->for_open_mpi_ = for_open_mpi;

  const Wishes ours = own_wishes();
  const std::vector<Wishes> all = gather(context->oob_, ours);
  dpuo_bootstrap bootstrap{oob.rank, oob.size, 0, allgather, &context->oob_};
  bool required = false;
  for (uint32_t rank = 0; rank < oob.size; ++rank) {
    if (rank < oob.rank && all[rank].host == ours.host) ++bootstrap.local_rank;
    context->rules.min_size = std::max(context->rules.min_size, all[rank].min_size);
    context->rules.min_size_given |= all[rank].min_size_given != 0;
    context->reports_ |= all[rank].report != 0;
    required |= all[rank].required != 0;
  }
  try {
    for (const Wishes& other : all) {
      if (other.version == all.front().version) continue;
      fail(Errc::version, "the nodes have versions {} and {} of the UCC front end; install one",
           all.front().version, other.version);
    }
    context->session = std::make_unique<client::Session>(bootstrap);
  } catch (const Error& error) {  // the same on all ranks
    if (required) throw;
    if (oob.rank == 0) tell_user(sformat("warning: UCC runs on the hosts: {}", error.what()));
    return nullptr;
  }
  return context;
}

void Context::report() {
  if (!reports_) return;
  struct Tally {
    std::array<std::array<uint64_t, 2>, kKinds> calls;
    RankCounters daemon;
    uint64_t is_silent;
  } ours{};
  for (size_t kind = 0; kind < kKinds; ++kind) {
    ours.calls[kind] = {counts_[kind][0], counts_[kind][1]};
  }
  try {
    ours.daemon = session->counters();
  } catch (const Error&) {
    ours.is_silent = 1;
  }
  const std::vector<Tally> all = gather(oob_, ours);
  if (oob_.rank != 0) return;

  const auto sum = [&](const auto& part) {
    uint64_t total = 0;
    for (const Tally& tally : all) total += part(tally);
    return total;
  };
  tell_user(sformat("UCC's calls summed over {} ranks; min-size {}", oob_.size,
                    format_bytes(rules.min_size)));
  for (const Traits& traits : all_traits()) {
    for (const size_t route : {1, 0}) {
      const auto kind = static_cast<size_t>(traits.kind);
      const uint64_t calls = sum([&](const Tally& one) { return one.calls.at(kind)[route]; });
      if (calls == 0) continue;
      tell_user(sformat("  {:<25} {:<5}{:>9}", traits.name, route == 1 ? "DPU" : "host", calls));
    }
  }
  tell_user(sformat(
      "the daemons completed {} operations, read {} bytes and wrote {} bytes{}",
      sum([](const Tally& one) { return one.daemon.operations; }),
      sum([](const Tally& one) { return one.daemon.bytes_read; }),
      sum([](const Tally& one) { return one.daemon.bytes_written; }),
      sum([](const Tally& one) { return one.is_silent; }) == 0 ? "" : "; some did not answer"));
}

void Context::watch(std::shared_ptr<Request> request) {
  const std::lock_guard lock(mutex_);
  running_.push_back(std::move(request));
}

void Context::progress() {
  std::vector<std::shared_ptr<Request>> ended;
  {
    const std::lock_guard lock(mutex_);
    if (running_.empty()) return;
    session->progress();
    for (const std::shared_ptr<Request>& request : running_) request->keep_time();
    std::erase_if(running_, [&](const std::shared_ptr<Request>& request) {
      if (!request->has_ended()) return false;
      ended.push_back(request);
      return true;
    });
  }
  // Without the lock, since a callback may post.
  for (const std::shared_ptr<Request>& request : ended) request->complete();
}

Status Context::fail_with(const std::string& cause) {
  if (!has_told_.exchange(true)) tell_last_words(cause);
  if (for_open_mpi_) end_open_mpi_job();
  return Status::failed;
}

void end_open_mpi_job() {
  void* library = dlopen("libmpi.so.40", RTLD_LAZY | RTLD_NOLOAD);
  void* scope = library != nullptr ? library : RTLD_DEFAULT;
  auto* abort_all = reinterpret_cast<int (*)(void*, int)>(dlsym(scope, "PMPI_Abort"));
  auto* initialized = reinterpret_cast<int (*)(int*)>(dlsym(scope, "PMPI_Initialized"));
  void* world = dlsym(scope, "ompi_mpi_comm_world");
  int is_up = 0;
  if (initialized != nullptr) initialized(&is_up);
  if (is_up != 0 && abort_all != nullptr && world != nullptr) abort_all(world, 1);
  _exit(1);
}

}  // namespace dpuo::ucc
