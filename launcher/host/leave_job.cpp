#include "launcher/host/leave_job.hpp"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "common/sys/error.hpp"
#include "common/sys/fd.hpp"
#include "common/sys/file.hpp"
#include "common/sys/log.hpp"
#include "common/sys/proc_info.hpp"
#include "common/text/text.hpp"
#include "launcher/host/slurm_state.hpp"

namespace dpuo::launcher {
namespace {

bool enter(const std::string& cgroup) {
  const Fd procs(open((cgroup + "/cgroup.procs").c_str(), O_WRONLY | O_CLOEXEC));
  return procs && write(procs.get(), "0", 1) == 1;
}

std::string mount_point(std::string_view controllers) {
  const std::string root = "/sys/fs/cgroup";
  if (controllers.empty()) return file_exists(root + "/cgroup.procs") ? root : root + "/unified";
  return sformat("{}/{}", root, controllers.substr(controllers.find('=') + 1));
}

}  // namespace

void refuse_job_pids() {
  const std::optional<ProcessInfo> first = process_info(1);
  if (!first || first->name != "slurmstepd") return;
  fail(Errc::system,
       "none runs, and one that starts in this job's PID namespace would end with the job. The "
       "next job's prolog starts one, as does `dpu-offload launcher --detach`");
}

void leave_job_mounts() {
  const pid_t slurmd = slurmd_pid();
  const std::string theirs = sformat("/proc/{}/ns/mnt", slurmd);
  if (slurmd == 0 || link_target(theirs) == link_target("/proc/self/ns/mnt")) return;
  const Fd mounts(open(theirs.c_str(), O_RDONLY | O_CLOEXEC));
  if (!mounts || setns(mounts.get(), CLONE_NEWNS) != 0) {
    log_warning("launcher", "cannot join slurmd's mounts: {}", errno_text(errno));
  }
}

void leave_slurm_cgroups() {
  try {
    const std::string table = read_file("/proc/self/cgroup", size_t{1} << 20);
    for (const std::string_view line : split(table, '\n')) {
      const auto parts = split(line, ':');  // number:controllers:path
      if (parts.size() < 3 || parts[2].find("slurm") == std::string_view::npos) continue;
      const std::string top = mount_point(parts[1]);
      if (enter(top)) continue;
      // In a container, the top of cgroup v2 holds no processes.
      make_folders(top + "/dpu-offload", 0755);
      if (!enter(top + "/dpu-offload")) fail_errno("cannot leave cgroup {}", parts[2]);
    }
  } catch (const Error& error) {
    log_warning("launcher", "{}", error.what());
  }
}

}  // namespace dpuo::launcher
