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

Json examine_remote(const std::string& host, const DoctorOptions& options) {
  std::vector<std::string> argv{own_program(), "doctor", "--json", "--timeout",
                                std::to_string(options.timeout_s)};
  if (options.brief) argv.emplace_back("--brief");
  if (!options.config_path.empty()) argv.insert(argv.end(), {"--config", options.config_path});
  const RemoteResult result = run_remote(host, argv, std::chrono::seconds(options.timeout_s) + 10s);
  const Json hosts = json_in(result.output, "hosts");
  if (hosts.is_array() && hosts.size() == 1) return hosts.front();
  const char* advice = result.reached ? "Install dpu-offload there, at the same path as here."
                                      : "Make sure that ssh reaches it with no prompt.";
  return host_report(host, {{Verdict::failed, "ssh", result.output, advice}});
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
  Findings findings;
  // A thread, since a name lookup or a file system can hang beyond any deadline of ours.
  std::future<void> work = std::async(
      std::launch::async, [&] { examine_host(findings, config_path, !options.brief, deadline); });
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
  return show(reports, options);
}

}  // namespace dpuo::launcher
