#include "client/mpi/report/report.hpp"

#include <fcntl.h>

#include <cerrno>
#include <filesystem>

#include "client/mpi/report/timed_call.hpp"
#include "common/sys/log.hpp"
#include "common/text/text.hpp"
#include "config/job/launcher_call.hpp"

namespace dpuo::mpi {
namespace {

using policy::Counters;

void describe_row(const std::string& name, const uint64_t* row, std::vector<std::string>& lines) {
  for (size_t column = 0; column < kRoutes; ++column) {
    if (row[column] == 0) continue;
    const auto route = static_cast<Route>(column);
    const bool on_dpu = route == Route::dpu;
    std::string note = on_dpu ? format_bytes(row[Counters::kBytes]) : reason_for(route);
    if (on_dpu && row[Counters::kCopied] != 0)
      note += sformat(", {} packed or staged", row[Counters::kCopied]);
    lines.push_back(
        sformat("  {:<25} {:<5}{:>9}  {}", name, on_dpu ? "DPU" : "host", row[column], note));
  }
}

struct DaemonWork {
  std::string memory_path;
  std::vector<std::string> totals;
};

// Collective.
DaemonWork ask_daemons(client::Session& session, MPI_Comm world) {
  RankCounters daemon;
  bool answered = true;
  try {
    daemon = session.counters();
  } catch (const Error&) {
    answered = false;
  }
  enum {
    kDirect,
    kSilent,
    kOperations,
    kRead,
    kWritten,
    kExporting,
    kUnstaged,
    kUnregistered,
    kUncached
  };
  const std::vector<uint64_t> all =
      reduce_to_first({session.has_direct_path() ? 1U : 0U, answered ? 0U : 1U, daemon.operations,
                       daemon.bytes_read, daemon.bytes_written, session.avoids_staging() ? 1U : 0U,
                       daemon.bytes_unstaged, daemon.bytes_unregistered,
                       session.memory().registers_each_post() ? 1U : 0U},
                      MPI_SUM, world);
  std::string path = sformat("direct for {} ranks, thread for the rest", all[kDirect]);
  if (all[kDirect] == static_cast<uint64_t>(size_of(world))) path = "direct";
  if (all[kDirect] == 0) path = "thread";
  std::vector<std::string> totals;
  if (all[kUncached] != 0) {
    totals.push_back(
        sformat("{} ranks have no registration cache, so each post pins its buffers anew: the "
                "program has loaded no UCX, or its UCX does not hear of munmap()",
                all[kUncached]));
  }
  if (all[kExporting] != 0) {
    totals.push_back(
        sformat("{} ranks can do without staging; {} bytes were read or written that way",
                all[kExporting], all[kUnstaged]));
  }
  if (all[kUnregistered] != 0) {
    totals.push_back(
        sformat("{} bytes went through a thread in the ranks, since their buffers had short runs, "
                "or RDMA refused them: read-only, or over `ulimit -l`",
                all[kUnregistered]));
  }
  totals.push_back(sformat(
      "the daemons completed {} operations, read {} bytes and wrote {} bytes{}", all[kOperations],
      all[kRead], all[kWritten], all[kSilent] == 0 ? "" : "; some did not answer"));
  return {path, totals};
}

ProgramUsage usage_of(const Summary& summary, bool measured) {
  return {.name = program_invocation_short_name,
          .runs = 1,
          .microseconds = static_cast<uint64_t>(summary.seconds * 1e6),
          .offloaded_bytes = summary.offloaded_bytes,
          .measured_runs = measured ? 1U : 0U,
          .inter_node_bytes = summary.inter_node_bytes(),
          .microseconds_to_gain = static_cast<uint64_t>(summary.seconds_to_gain * 1e6)};
}

}  // namespace

Report::Report(Runtime& runtime, Wishes wishes) : runtime_(runtime), wishes_(std::move(wishes)) {
  if (!runtime.is_measured) return;
  observer = &observer_.emplace(runtime.facts.threaded);
  stopwatch.add_user();
  // Now, since the program may change its folder.
  std::error_code error;
  const std::filesystem::path path = std::filesystem::absolute(wishes_.file, error);
  if (!wishes_.file.empty() && !error) wishes_.file = path;
}

std::vector<std::string> Report::describe_routes(client::Session* session) const {
  const std::vector<uint64_t> rows =
      reduce_to_first(runtime_.counters.rows(), MPI_SUM, runtime_.world);
  std::vector<std::string> lines{sformat("calls summed over {} ranks; min-size {}",
                                         size_of(runtime_.world),
                                         format_bytes(runtime_.rules.min_size))};
  for (const Traits& traits : all_traits()) {
    for (const Form form : {Form::non_blocking, Form::blocking, Form::persistent}) {
      describe_row(function_name(traits.kind, form), &rows[Counters::row_of(traits.kind, form)],
                   lines);
    }
  }
  if (session != nullptr) {
    const DaemonWork work = ask_daemons(*session, runtime_.world);
    lines.front() += sformat("; over {}; memory path: {}",
                             ucx::name_of(session->roster().transports), work.memory_path);
    lines.insert(lines.end(), work.totals.begin(), work.totals.end());
  }
  return lines;
}

// Not through a new file and a rename, so that the path may be a pipe or a device.
void Report::write_file(const Summary& summary) const {
  try {
    const Fd file(
        open(wishes_.file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK, 0666));
    if (!file) fail_errno("open");
    write_all(file.get(), to_json(summary), std::chrono::seconds(10));
  } catch (const Error& error) {
    tell_user(sformat("cannot write the report to {}: {}", wishes_.file, error.what()));
  }
}

void Report::finish(client::Session* session) {
  observer = nullptr;
  enum { kTransfers, kOffloadedBytes, kLost };
  const bool lost = session != nullptr && session->failed();
  const std::vector<uint64_t> all = reduce_to_first(
      {runtime_.counters.transfers, runtime_.counters.offloaded_bytes, lost ? 1U : 0U}, MPI_SUM,
      runtime_.world);
  Summary summary{.is_advice = runtime_.rules.advises,
                  .ranks = runtime_.host_of.size(),
                  .nodes = runtime_.hosts,
                  .min_size = runtime_.rules.min_size,
                  .seconds = std::chrono::duration<double>(Clock::now() - began_).count(),
                  .offloaded_bytes = all[kOffloadedBytes]};
  std::vector<std::string> routes;
  if (runtime_.is_measured) {
    observer_->sum_up(runtime_.world, summary);
    routes = describe_routes(session);
  }
  if (runtime_.rank != 0) return;

  summary.lessons = runtime_.counters.lessons;
  if (wishes_.prints) {
    tell_user(describe_share(summary));
    for (const auto& part : {describe_functions(summary), describe_lessons(summary), routes}) {
      for (const std::string& line : part) tell_user(line);
    }
    if (summary.is_advice) tell_user(verdict_of(summary));
  } else if (runtime_.rules.asked && all[kTransfers] == 0 && all[kLost] == 0) {
    tell_user("nothing was offloaded in this run; --dpu-offload=report tells why");
  }
  if (!wishes_.file.empty()) write_file(summary);
  tell_usage(usage_of(summary, runtime_.is_measured));
}

}  // namespace dpuo::mpi
