#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <future>

#include "common/sys/error.hpp"
#include "common/sys/parallel.hpp"
#include "common/sys/socket.hpp"
#include "common/text/host_list.hpp"
#include "common/text/text.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/cli/json.hpp"
#include "launcher/cli/remote.hpp"
#include "launcher/doctor/checks.hpp"

namespace dpuo::launcher {
namespace {

using namespace std::chrono_literals;

Json host_report(const std::string& host, const std::vector<Finding>& findings) {
  constexpr std::array kVerdicts{"ok", "skipped", "warning", "failed"};
  Json checks = Json::array();
  Verdict worst = Verdict::ok;
  for (const Finding& finding : findings) {
    worst = std::max(worst, finding.verdict);
    checks.push_back({{"check", finding.check},
                      {"verdict", kVerdicts[static_cast<size_t>(finding.verdict)]},
                      {"text", finding.text},
                      {"advice", finding.advice}});
  }
  return {{"host", host}, {"healthy", worst != Verdict::failed}, {"checks", checks}};
}

Json examine_remote(const std::string& host, const DoctorOptions& options, Fd to_partner = {}) {
  std::vector<std::string> argv{own_program(), "doctor", "--json", "--timeout",
                                std::to_string(options.timeout_s)};
  if (options.brief) argv.emplace_back("--brief");
  if (!options.config_path.empty()) argv.insert(argv.end(), {"--config", options.config_path});
  if (options.partner) argv.insert(argv.end(), {"--partner", std::to_string(*options.partner)});
  const Deadline deadline = std::chrono::seconds(options.timeout_s) + 10s;
  const RemoteResult result = to_partner ? run_remote(host, argv, deadline, std::move(to_partner))
                                         : run_remote(host, argv, deadline);
  const Json hosts = json_in(result.output, "hosts");
  if (hosts.is_array() && hosts.size() == 1) return hosts.front();
  const char* advice = result.reached ? "Install dpu-offload there, at the same path as here."
                                      : "Make sure that ssh reaches it with no prompt.";
  return host_report(host, {{Verdict::failed, "ssh", result.output, advice}});
}

bool has_transferred(const Json& report) {
  return report.at("healthy") == true &&
         std::ranges::any_of(report.at("checks"), [](const Json& check) {
           return check.at("check") == "transfer" && check.at("verdict") != "skipped";
         });
}

// The check that tells how a trial between two hosts went for one of them.
Json peer_check(const Json& trial, const std::string& partner) {
  const Json& checks = trial.at("checks");
  auto telling =
      std::ranges::find_if(checks, [](const Json& one) { return one.at("verdict") == "failed"; });
  if (telling == checks.end()) {
    telling =
        std::ranges::find_if(checks, [](const Json& one) { return one.at("check") == "transfer"; });
  }
  Json check = checks.at(telling - checks.begin());
  check["check"] = "peer";
  check["text"] = sformat("with the DPU of {}: {}", partner, check.at("text").get<std::string>());
  return check;
}

// Each host whose own DPU works is tried with the next, and an odd one with the first.
void examine_pairs(const std::vector<std::string>& hosts, const DoctorOptions& options,
                   std::vector<Json>& reports) {
  std::vector<size_t> ends;
  for (size_t i = 0; i < hosts.size(); ++i) {
    if (has_transferred(reports[i])) ends.push_back(i);
  }
  if (ends.size() < 2) return;
  if (ends.size() % 2 != 0) ends.push_back(ends.front());
  std::vector<Json> checks(ends.size());
  in_parallel(ends.size() / 2, [&](size_t pair) {
    std::pair<Fd, Fd> sockets = socket_pair();
    in_parallel(2, [&](size_t rank) {
      DoctorOptions as_partner = options;
      as_partner.partner = rank;
      const size_t end = 2 * pair + rank;
      Fd socket = std::move(rank == 0 ? sockets.first : sockets.second);
      checks[end] = peer_check(examine_remote(hosts[ends[end]], as_partner, std::move(socket)),
                               hosts[ends[end ^ 1]]);
    });
  });
  for (size_t end = 0; end < ends.size(); ++end) {
    Json& report = reports[ends[end]];
    if (checks[end].at("verdict") == "failed") report["healthy"] = false;
    report["checks"].push_back(checks[end]);
  }
}

std::string one_line(const Json& report) {
  const std::string host = report.at("host");
  std::vector<std::string> skipped;
  for (const Json& check : report.at("checks")) {
    // The brief form never has the transfer.
    if (check.at("verdict") == "skipped" && check.at("check") != "transfer") {
      skipped.push_back(check.at("check"));
    }
    if (check.at("verdict") != "failed") continue;
    std::string text = check.at("text");
    std::replace(text.begin(), text.end(), '\n', ' ');
    return sformat("dpu-offload: {}: {}: {}\n", host, check.at("check").get<std::string>(), text);
  }
  return sformat("dpu-offload: {}: ok{}\n", host,
                 skipped.empty() ? "" : "; not run: " + join(skipped, ", "));
}

std::string all_lines(const Json& report) {
  std::string text = report.at("host").get<std::string>() + "\n";
  for (const Json& check : report.at("checks")) {
    const std::string verdict = check.at("verdict");
    const std::string advice = check.at("advice");
    text += sformat("  {:<8} {:<10} {}\n", verdict == "failed" ? "FAILED" : verdict,
                    check.at("check").get<std::string>(), check.at("text").get<std::string>());
    if (!advice.empty()) text += sformat("{:22}{}\n", "", advice);
  }
  return text;
}

int show(const std::vector<Json>& reports, const DoctorOptions& options) {
  if (options.json) print_json("hosts", reports);
  bool healthy = true;
  for (const Json& report : reports) {
    healthy = healthy && report.at("healthy") == true;
    if (!options.json) print(options.brief ? one_line(report) : all_lines(report));
  }
  return healthy ? 0 : 1;
}

int examine_this_host(const DoctorOptions& options) {
  // The launcher reads it too, from another folder.
  const std::string config_path =
      options.config_path.empty() ? "" : std::filesystem::absolute(options.config_path).string();
  const Deadline deadline = std::chrono::seconds(options.timeout_s);
  Trial trial{.wanted = !options.brief, .rank = options.partner};
  Fd to_partner;
  if (options.partner) {
    // Standard output leads to the other host, so the report takes standard error.
    to_partner = checked_fd(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "dup");
    dup2(STDERR_FILENO, STDOUT_FILENO);
    trial.from_partner = STDIN_FILENO;
    trial.to_partner = to_partner.get();
  }
  Findings findings;
  // A thread, since a name lookup or a file system can hang beyond any deadline of ours.
  std::future<void> work =
      std::async(std::launch::async, [&] { examine_host(findings, config_path, trial, deadline); });
  if (work.wait_until(deadline.at() + 500ms) == std::future_status::timeout) {
    findings.fail(findings.current(), sformat("not done after {} s", options.timeout_s),
                  "Look for a hanging name service or file system, or raise --timeout.");
    note_checks_not_run(findings, "time ran out");
    _exit(show({host_report(host_name(), findings.list())}, options));
  }
  work.get();
  return show({host_report(host_name(), findings.list())}, options);
}

}  // namespace

int run_doctor(const DoctorOptions& options) {
  (void)signal(SIGPIPE, SIG_IGN);
  if (options.hosts.empty()) return examine_this_host(options);
  const std::vector<std::string> hosts = expand_host_list(options.hosts);
  std::vector<Json> reports(hosts.size());
  in_parallel(hosts.size(), [&](size_t i) { reports[i] = examine_remote(hosts[i], options); });
  examine_pairs(hosts, options, reports);
  return show(reports, options);
}

}  // namespace dpuo::launcher
