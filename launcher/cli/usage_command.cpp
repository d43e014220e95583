#include <algorithm>
#include <map>
#include <set>

#include "common/sys/file.hpp"
#include "common/sys/log.hpp"
#include "common/sys/parallel.hpp"
#include "common/text/host_list.hpp"
#include "common/text/text.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/cli/json.hpp"
#include "launcher/cli/remote.hpp"
#include "launcher/protocol/resident.hpp"

namespace dpuo::launcher {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxFileBytes = size_t{1} << 30;
constexpr const char* kUnknownProgram = "(unknown)";

struct Sum {
  std::set<uint64_t> jobs;
  uint64_t runs = 0;
  double seconds = 0;
  uint64_t offloaded_bytes = 0;
  uint64_t measured_runs = 0;
  uint64_t inter_node_bytes = 0;
  double seconds_to_gain = 0;
};

class Ledger {
 public:
  // Takes a record's program, or a row of another host's output.
  void add(const std::string& user, const Json& entry, const std::set<uint64_t>& jobs) {
    const Sum one{jobs,
                  entry.at("runs"),
                  entry.at("seconds"),
                  entry.at("offloaded_bytes"),
                  entry.at("measured_runs"),
                  entry.at("inter_node_bytes"),
                  entry.at("seconds_to_gain")};
    Sum& sum = sums_[{entry.at("program"), user}];
    sum.jobs.insert(one.jobs.begin(), one.jobs.end());
    sum.runs += one.runs;
    sum.seconds += one.seconds;
    sum.offloaded_bytes += one.offloaded_bytes;
    sum.measured_runs += one.measured_runs;
    sum.inter_node_bytes += one.inter_node_bytes;
    sum.seconds_to_gain += one.seconds_to_gain;
    for (const uint64_t job : jobs) named_.emplace(user, job);
  }

  // Only the node of rank 0 knows a program, and no node does in a record of release 1.0.0.
  void add_nameless(const std::string& user, uint64_t job, uint64_t bytes) {
    nameless_[{user, job}] += bytes;
  }

  void add_record(const Json& record) {
    const std::string user = record.at("user");
    const uint64_t job = record.at("job");
    const Json programs = record.value("programs", Json::array());
    for (const Json& program : programs) add(user, program, {job});
    if (programs.empty()) add_nameless(user, job, record.at("network_bytes"));
  }

  // Those with the most to gain come first.
  [[nodiscard]] Json rows() const {
    auto sums = sums_;
    std::map<std::string, Json> bytes_by_job;
    for (const auto& [key, bytes] : nameless_) {
      if (named_.contains(key)) continue;
      Sum& sum = sums[{kUnknownProgram, key.first}];
      sum.jobs.insert(key.second);
      sum.offloaded_bytes += bytes;
      bytes_by_job[key.first].push_back(bytes);
    }
    std::vector<Json> rows;
    for (const auto& [key, sum] : sums) {
      rows.push_back({{"program", key.first},
                      {"user", key.second},
                      {"jobs", sum.jobs},
                      {"runs", sum.runs},
                      {"seconds", sum.seconds},
                      {"offloaded_bytes", sum.offloaded_bytes},
                      {"measured_runs", sum.measured_runs},
                      {"inter_node_bytes", sum.inter_node_bytes},
                      {"seconds_to_gain", sum.seconds_to_gain}});
      if (sum.runs == 0) rows.back()["offloaded_bytes_by_job"] = bytes_by_job[key.second];
    }
    std::stable_sort(rows.begin(), rows.end(), [](const Json& a, const Json& b) {
      return a.at("seconds_to_gain") > b.at("seconds_to_gain");
    });
    return rows;
  }

 private:
  std::map<std::pair<std::string, std::string>, Sum> sums_;  // by program and user
  std::set<std::pair<std::string, uint64_t>> named_;         // users and jobs
  std::map<std::pair<std::string, uint64_t>, uint64_t> nameless_;
};

// These two return whether all could be read.
bool read_records(const std::string& path, Ledger& ledger) {
  const std::string text = read_file(path, kMaxFileBytes);
  bool complete = true;
  size_t number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (trim(line).empty()) continue;
    try {
      ledger.add_record(Json::parse(line));
    } catch (const Json::exception&) {
      if (complete)
        tell_user(
            sformat("{}:{}: this is no accounting record; such lines are left out", path, number));
      complete = false;
    }
  }
  return complete;
}

bool ask_hosts(const std::string& host_list, Ledger& ledger) {
  const std::vector<std::string> hosts = expand_host_list(host_list);
  std::vector<RemoteResult> results(hosts.size());
  in_parallel(hosts.size(), [&](size_t i) {
    results[i] = run_remote(hosts[i], {own_program(), "usage", "--json"}, 120s);
  });
  bool complete = true;
  for (size_t i = 0; i < hosts.size(); ++i) {
    const Json rows = json_in(results[i].output, "usage");
    if (!rows.is_array()) {
      tell_user(sformat("{}: {}", hosts[i], results[i].output.substr(0, 1000)));
      complete = false;
      continue;
    }
    for (const Json& row : rows) {
      if (row.at("runs") != 0) ledger.add(row.at("user"), row, row.at("jobs"));
      const Json nameless = row.value("offloaded_bytes_by_job", Json::array());
      for (size_t job = 0; job < nameless.size(); ++job) {
        ledger.add_nameless(row.at("user"), row.at("jobs").at(job), nameless[job]);
      }
    }
  }
  return complete;
}

// A user chooses a program's name, and an administrator's terminal shows it.
std::string plain(const std::string& name) {
  const bool is_plain = std::ranges::all_of(name, [](char c) { return c > ' ' && c < 0x7f; });
  return is_plain ? name : in_quotes(name);
}

std::string usage_table(const Json& rows) {
  std::vector<std::vector<std::string>> table{{"PROGRAM", "USER", "JOBS", "RUNS", "TIME",
                                               "OFFLOADED", "MEASURED", "BETWEEN NODES",
                                               "MOST TO GAIN"}};
  for (const Json& row : rows) {
    const bool measured = row.at("measured_runs") != 0;
    table.push_back(
        {plain(row.at("program")), plain(row.at("user")), std::to_string(row.at("jobs").size()),
         row.at("runs").dump(), sformat("{:.1f} s", row.at("seconds").get<double>()),
         format_bytes(row.at("offloaded_bytes")), row.at("measured_runs").dump(),
         measured ? format_bytes(row.at("inter_node_bytes")) : "-",
         measured ? sformat("{:.1f} s", row.at("seconds_to_gain").get<double>()) : "-"});
  }
  return format_table(table);
}

}  // namespace

int show_usage(std::vector<std::string> files, const std::string& hosts, bool json) {
  if (files.empty() && hosts.empty()) {
    for (const char* name : {"accounting.jsonl.1", "accounting.jsonl"}) {
      const std::string path = sformat("{}/{}", kLogFolder, name);
      if (file_exists(path)) files.push_back(path);
    }
  }
  Ledger ledger;
  bool complete = hosts.empty() || ask_hosts(hosts, ledger);
  for (const std::string& path : files) complete &= read_records(path, ledger);
  if (json) {
    print_json("usage", ledger.rows());
  } else {
    print(usage_table(ledger.rows()));
  }
  return complete ? 0 : 1;
}

}  // namespace dpuo::launcher
