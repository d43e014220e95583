// Starts, stops and shows a user's own daemons through ssh, where there is no Slurm and no agent.

#include <set>

#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "common/sys/log.hpp"
#include "common/sys/parallel.hpp"
#include "common/text/host_list.hpp"
#include "common/text/text.hpp"
#include "config/job/rank_setup.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/cli/hand_script.hpp"
#include "launcher/cli/json.hpp"
#include "launcher/cli/remote.hpp"

namespace dpuo::launcher {
namespace {

using namespace std::chrono_literals;

struct Target {
  std::string host;
  DpuEndpoint dpu;
  RemoteResult result;
};

std::vector<Target> choose_targets(const HandOptions& options) {
  const std::string path =
      options.file.empty() ? endpoint_file_from_environment().value_or("") : options.file;
  if (path.empty()) fail(Errc::invalid, "name a v1 file with --file or {}", kFileVariable);
  const EndpointFile file = EndpointFile::load(path);

  std::set<const HostEndpoints*> wanted;
  if (!options.hosts.empty()) {
    for (const std::string& name : expand_host_list(options.hosts)) {
      const HostEndpoints* host = file.find_host(name);
      if (host == nullptr) fail(Errc::not_found, "{} lists no host {}", path, name);
      wanted.insert(host);
    }
  }
  std::vector<Target> targets;
  for (const HostEndpoints& host : file.hosts()) {
    if (!wanted.empty() && !wanted.contains(&host)) continue;
    for (const DpuEndpoint& dpu : host.dpus) targets.push_back({host.host, dpu});
  }
  return targets;
}

// Returns false, having told the user, if it failed anywhere.
bool run_on_all(std::vector<Target>& targets, const std::string& action, const std::string& daemon,
                const std::string& key) {
  in_parallel(targets.size(), [&](size_t i) {
    Target& target = targets[i];
    std::vector<std::string> argv{"sh", "-c", kHandScript, "sh", action, daemon, target.dpu.name};
    for (const uint16_t port : target.dpu.rank_ports) argv.push_back(std::to_string(port));
    // The key goes on standard input, never on a command line.
    const std::string input = key + "\n" + format_endpoint_file({{target.host, {target.dpu}}});
    target.result = run_remote(target.dpu.name, argv, 60s, action == "start" ? input : "");
  });
  bool all_well = true;
  for (const Target& target : targets) {
    if (target.result.exit_code == 0) continue;
    tell_user(sformat("{}: {} failed: {}", target.dpu.name, action, target.result.output));
    all_well = false;
  }
  return all_well;
}

// From the script's lines "dpu-offload-process PORT STATE PID".
std::vector<std::vector<std::string_view>> process_lines(const Target& target) {
  std::vector<std::vector<std::string_view>> lines;
  for (const std::string_view line : split(target.result.output, '\n')) {
    auto words = split(line, ' ');
    if (words.size() == 4 && words[0] == "dpu-offload-process") lines.push_back(std::move(words));
  }
  return lines;
}

void print_processes(const std::vector<Target>& targets, bool json) {
  Json list = Json::array();
  std::vector<std::vector<std::string>> rows{{"DPU", "HOST", "PORT", "STATE", "PID"}};
  for (const Target& target : targets) {
    for (const auto& words : process_lines(target)) {
      const auto pid = parse_number(words[3]);
      list.push_back({{"dpu", target.dpu.name},
                      {"node", target.host},
                      {"port", parse_number(words[1]).value_or(0)},
                      {"state", words[2]},
                      {"pid", pid ? Json(*pid) : Json()}});
      rows.push_back({target.dpu.name, target.host});
      rows.back().insert(rows.back().end(), words.begin() + 1, words.end());
    }
  }
  json ? print_json("daemons", list) : print(format_table(rows));
}

}  // namespace

int start_by_hand(const HandOptions& options) {
  std::vector<Target> targets = choose_targets(options);
  if (!file_exists(user_key_path())) {
    make_key(user_key_path());
    tell_user(sformat("made your key, {}; your ranks must be able to read it", user_key_path()));
  }
  const std::string key = read_user_key();
  if (key.find_first_of(std::string("\n\0", 2)) != std::string::npos) {
    fail(Errc::invalid, "the key in {} must be one line of text", user_key_path());
  }
  if (run_on_all(targets, "start", options.daemon, key)) {
    print_processes(targets, false);
    return 0;
  }
  // All or nothing: what this call started goes again, and what ran before stays.
  for (Target& target : targets) {
    const auto lines = process_lines(target);
    target.dpu.rank_ports.clear();
    for (const auto& words : lines) {
      if (words[2] != "started") continue;
      target.dpu.rank_ports.push_back(static_cast<uint16_t>(parse_number(words[1]).value_or(0)));
    }
  }
  std::erase_if(targets, [](const Target& target) { return target.dpu.rank_ports.empty(); });
  run_on_all(targets, "stop", options.daemon, "");
  return 1;
}

int stop_by_hand(const HandOptions& options) {
  std::vector<Target> targets = choose_targets(options);
  const bool all_well = run_on_all(targets, "stop", options.daemon, "");
  print_processes(targets, false);
  return all_well ? 0 : 1;
}

int status_by_hand(const HandOptions& options) {
  std::vector<Target> targets = choose_targets(options);
  const bool all_well = run_on_all(targets, "status", options.daemon, "");
  print_processes(targets, options.json);
  return all_well ? 0 : 1;
}

}  // namespace dpuo::launcher
