#include "launcher/host/accounting.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/sys/accounts.hpp"
#include "common/sys/file.hpp"
#include "common/sys/log.hpp"
#include "common/sys/socket.hpp"
#include "launcher/host/leases.hpp"
#include "launcher/protocol/resident.hpp"

namespace dpuo::launcher {
namespace {

constexpr size_t kMaxPrograms = 32;

nlohmann::ordered_json programs_of(const Job& job) {
  auto list = nlohmann::ordered_json::array();
  for (const ProgramUsage& one : job.programs) {
    list.push_back({{"program", one.name},
                    {"runs", one.runs},
                    {"seconds", static_cast<double>(one.microseconds) / 1e6},
                    {"offloaded_bytes", one.offloaded_bytes},
                    {"measured_runs", one.measured_runs},
                    {"inter_node_bytes", one.inter_node_bytes},
                    {"seconds_to_gain", static_cast<double>(one.microseconds_to_gain) / 1e6}});
  }
  return list;
}

}  // namespace

void add_program(JobTable& table, TellUsage told, uint32_t uid) {
  const std::lock_guard lock(table.mutex);
  adopt_jobs(table);
  const std::shared_ptr<Job> job = table.find(told.job);
  if (!job || job->uid != uid) fail(Errc::not_found, "job {} is not yours, or has ended", told.job);
  std::string& name = told.usage.name;
  name.resize(std::min(name.size(), kMaxProgramNameBytes));
  std::vector<ProgramUsage>& programs = job->programs;
  const auto find = [&] { return std::ranges::find(programs, name, &ProgramUsage::name); };
  if (find() == programs.end() && programs.size() >= kMaxPrograms) name = "(others)";
  if (find() == programs.end()) programs.push_back({name});
  find()->add(told.usage);
  save_job(*job);
}

void write_accounting_record(const Job& job) {
  constexpr off_t kMaxBytes = off_t{64} << 20;
  const DaemonCounters& counters = job.usage.counters;
  const nlohmann::ordered_json record{
      {"version", 1},
      {"job", job.id},
      {"user", user_name(job.uid)},
      {"uid", job.uid},
      {"node", host_name()},
      {"dpus", job.dpus},
      {"services", job.services},
      {"start", job.started},
      {"end", timestamp()},
      {"operations", counters.operations},
      {"bytes", counters.bytes},
      {"network_bytes", counters.network_bytes},
      {"cpu_seconds", static_cast<double>(job.usage.cpu_ms) / 1000},
      {"failures", job.failures},
      {"programs", programs_of(job)},
      {"dpu_programs", job.dpu_programs},
      {"dpu_program_cpu_seconds", static_cast<double>(job.dpu_program_cpu_ms) / 1000}};
  const std::string line = record.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
  try {
    const Fd file = open_log(sformat("{}/accounting.jsonl", kLogFolder), kMaxBytes);
    append_lines(file.get(), line + "\n");
  } catch (const Error& error) {
    log_error("accounting", "{}: {}", error.what(), line);
  }
}

}  // namespace dpuo::launcher
