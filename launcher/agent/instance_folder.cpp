#include "launcher/agent/instance_folder.hpp"

#include <csignal>
#include <set>

#include "common/sys/file.hpp"
#include "common/sys/proc_info.hpp"
#include "common/text/format.hpp"
#include "config/site/agent_config.hpp"

namespace dpuo::launcher {
namespace {

// With the uid, since the number of a group that has ended may be given out again.
std::string group_name(pid_t group, uint32_t uid) {
  return sformat("group-{}-of-{}", group, uid);
}

}  // namespace

std::string instance_folder(const std::string& id) {
  return sformat("{}/instances/{}", kAgentStateFolder, id);
}

void record_process_group(const std::string& id, pid_t group, uint32_t uid) {
  replace_file(instance_folder(id) + "/" + group_name(group, uid), "", 0600);
}

void clear_instance_folders() {
  std::set<std::string> names;
  for (const std::string& id : list_folder(instance_folder(""))) {
    for (const std::string& name : list_folder(instance_folder(id))) names.insert(name);
  }
  if (!names.empty()) {
    for (const ProcessInfo& process : all_processes()) {
      const std::string name = group_name(process.group, real_uid(process.pid).value_or(0));
      if (names.contains(name)) kill(-process.group, SIGKILL);
    }
  }
  remove_tree(instance_folder(""));
}

}  // namespace dpuo::launcher
