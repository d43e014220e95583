#include "client/mpi/report/report.hpp"

#include "client/mpi/report/advice.hpp"
#include "client/mpi/report/program_name.hpp"
#include "client/mpi/report/timed_call.hpp"
#include "common/sys/file.hpp"
#include "common/sys/log.hpp"
#include "common/text/text.hpp"
#include "config/job/launcher_call.hpp"

namespace dpuo::mpi {
namespace {

// Each level of the tree and the file add this much to the age of what a reader sees. That stays
// within 10 s up to a million ranks.
constexpr std::chrono::seconds kRelayInterval{2};
constexpr int kReportTag = 2;  // notes have 1

void send_value(const auto& value, int to, MPI_Comm world) {
  const std::string bytes = wire::encode(value);
  check(host.Send(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, to, kReportTag, world),
        "MPI_Send");
}

template <class Value>
Value receive_value(int from, MPI_Comm world) {
  MPI_Status status{};
  check(host.Probe(from, kReportTag, world, &status), "MPI_Probe");
  std::string bytes(bytes_in(status), '\0');
  check(host.Recv(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, from, kReportTag, world,
                  &status),
        "MPI_Recv");
  return wire::decode<Value>(bytes);
}

std::span<const CallSite> worst_sites(const Measurements& measured) {
  return {measured.sites.data(), std::min(measured.sites.size(), kSitesInAReport)};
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

ProgramUsage usage_of(const std::string& name, const Summary& summary, bool measured) {
  return {.name = name,
          .runs = 1,
          .microseconds = static_cast<uint64_t>(summary.seconds * 1e6),
          .offloaded_bytes = summary.measured.offloaded_bytes,
          .measured_runs = measured ? 1U : 0U,
          .inter_node_bytes = summary.measured.inter_node_bytes(),
          .microseconds_to_gain = summary.measured.gains.overlap / 1000};
}

}  // namespace

Report::Report(Runtime& runtime, const Wishes& wishes)
    : runtime_(runtime),
      prints_(wishes.prints),
      tree_(static_cast<int>(runtime.rank), static_cast<int>(runtime.host_of.size())) {
  if (runtime.rank == 0) program_ = own_program_name();
  if (!runtime.is_measured) return;
  if (runtime.rank == 0 && !wishes.file.empty())
    file_.emplace(fill_in_fields(wishes.file, StepNames::from_environment()));
  if (file_ || (runtime.rank == 0 && prints_)) site_names_.emplace(parent_folder(own_library()));
  int keeps_file_fresh = file_ && file_->is_replaceable() ? 1 : 0;
  check(host.Bcast(&keeps_file_fresh, 1, MPI_INT, 0, runtime.world), "MPI_Bcast");
  observer = &observer_.emplace(runtime.facts.threaded || keeps_file_fresh != 0, runtime.profile);
  stopwatch.add_user();
  if (keeps_file_fresh != 0) start_relay();
}

void Report::start_relay() {
  Relay& relay = relay_.emplace(tree_);
  Relay::Invitation of_parent;
  if (tree_.rank != 0) of_parent = receive_value<Relay::Invitation>(tree_.parent, runtime_.world);
  for (int child = 0; child < tree_.children; ++child)
    send_value(relay.invitation(), tree_.first_child + child, runtime_.world);
  const auto publish = [this](const Measurements& measured) {
    Summary summary = summarise(measured);
    summary.is_complete = false;
    summary.sites = site_names_->name_in_time(worst_sites(measured));
    write_file(summary);
  };
  relay.start(of_parent, {kRelayInterval, [this] { return measure(); }, publish});
}

Measurements Report::measure() {
  Measurements own = observer_->snapshot(now_ns());
  own.offloaded_bytes = runtime_.counters.offloaded_bytes;
  return own;
}

Measurements Report::gather() {
  Measurements sum = measure();
  for (int child = 0; child < tree_.children; ++child)
    sum.add(receive_value<Measurements>(tree_.first_child + child, runtime_.world));
  if (tree_.rank != 0) send_value(sum, tree_.parent, runtime_.world);
  return sum;
}

Summary Report::summarise(Measurements measured) {
  if (!measured.has_bytes_for_dpu()) measured.gains.overlap_as_set = measured.gains.predicted = 0;
  return {.is_advice = runtime_.rules.advises,
          .has_profile = !runtime_.profile.rows.empty(),
          .ranks = runtime_.host_of.size(),
          .nodes = runtime_.hosts,
          .min_size = runtime_.rules.min_size,
          .seconds = std::chrono::duration<double>(Clock::now() - began_).count(),
          .measured = std::move(measured)};
}

std::vector<std::string> Report::gather_routes(const Summary& summary,
                                               client::Session* session) const {
  std::vector<std::string> lines =
      describe_routes(summary, reduce_to_first(runtime_.counters.rows(), MPI_SUM, runtime_.world));
  lines.insert(lines.begin(), sformat("calls summed over {} ranks; min-size {}", summary.ranks,
                                      format_bytes(summary.min_size)));
  if (session != nullptr) {
    const DaemonWork work = ask_daemons(*session, runtime_.world);
    lines.front() += sformat("; over {}; memory path: {}",
                             ucx::name_of(session->roster().transports), work.memory_path);
    lines.insert(lines.end(), work.totals.begin(), work.totals.end());
  }
  return lines;
}

// A failure is told at once, since the job may never end by itself, and only once in a row.
void Report::write_file(const Summary& summary) {
  try {
    file_->write(to_json(summary));
    last_write_failed_ = false;
  } catch (const Error& error) {
    if (std::exchange(last_write_failed_, true)) return;
    tell_user(sformat("cannot write the report to {}: {}", file_->path(), error.what()));
  }
}

void Report::finish(client::Session* session) {
  observer = nullptr;
  if (relay_) {
    host.Barrier(runtime_.world);  // the last rank may be hours away
    relay_.reset();
  }
  enum { kTransfers, kOffloadedBytes, kLost };
  const bool lost = session != nullptr && session->failed();
  const std::vector<uint64_t> all = reduce_to_first(
      {runtime_.counters.transfers, runtime_.counters.offloaded_bytes, lost ? 1U : 0U}, MPI_SUM,
      runtime_.world);
  Summary summary = summarise(
      runtime_.is_measured ? gather() : Measurements{.offloaded_bytes = all[kOffloadedBytes]});
  if (site_names_) summary.sites = site_names_->name(worst_sites(summary.measured));
  std::vector<std::string> routes;
  if (prints_) routes = gather_routes(summary, session);
  if (runtime_.rank != 0) return;

  summary.lessons = runtime_.counters.lessons;
  if (prints_) {
    tell_user(describe_share(summary));
    for (const auto& part : {describe_functions(summary), describe_sites(summary),
                             describe_lessons(summary), routes}) {
      for (const std::string& line : part) tell_user(line);
    }
    if (summary.is_advice) tell_user(verdict_of(summary));
  } else if (runtime_.rules.asked && all[kTransfers] == 0 && all[kLost] == 0) {
    tell_user("nothing was offloaded in this run; --dpu-offload=report tells why");
  }
  if (file_) write_file(summary);
  tell_usage(usage_of(program_, summary, runtime_.is_measured));
}

}  // namespace dpuo::mpi
