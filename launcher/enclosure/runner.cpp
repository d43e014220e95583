#include "launcher/enclosure/runner.hpp"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#include "common/sys/confine.hpp"
#include "launcher/enclosure/mounts.hpp"
#include "launcher/enclosure/program.hpp"
#include "launcher/enclosure/unpack.hpp"

namespace dpuo::launcher {
namespace {

// By name too, since the number may be that of an account of the DPU's own. An entry with the job's
// folder for its home is ours.
bool has_account(const WorkspaceSetup& setup) {
  const passwd* entry = setup.is_job_user ? getpwuid(setup.uid) : nullptr;
  return entry != nullptr && entry->pw_name == setup.user && entry->pw_dir != home_folder();
}

std::vector<gid_t> groups_of(const WorkspaceSetup& setup) {
  std::vector<gid_t> groups(setup.groups.begin(), setup.groups.end());
  if (!has_account(setup)) return groups;
  int count = NGROUPS_MAX;
  std::vector<gid_t> own(count);
  if (getgrouplist(setup.user.c_str(), setup.gid, own.data(), &count) < 0) {
    fail(Errc::limit, "user {} is in too many groups", setup.user);
  }
  groups.insert(groups.end(), own.begin(), own.begin() + count);
  return groups;
}

void become_user(const Runner& runner) {
  const WorkspaceSetup& setup = runner.setup;
  runner.limits.apply_to_self();
  const std::vector<gid_t> groups = groups_of(setup);
  umask(022);
  // Only a pipe's owner can open it again as /dev/stdin.
  if (fchown(runner.input.get(), setup.uid, setup.gid) != 0 ||
      setgroups(groups.size(), groups.data()) != 0 || !drop_privileges(setup.uid, setup.gid) ||
      prctl(PR_SET_DUMPABLE, 0) != 0 || prctl(PR_SET_NAME, kRunnerName) != 0) {
    fail_errno("cannot become uid {}", setup.uid);
  }
  chmod(home_folder().c_str(), 0700);  // whatever an earlier program did to it
  if (chdir(home_folder().c_str()) != 0) fail_errno("cannot enter {}", home_folder());
}

void tell_failure(const Runner& runner, const std::exception& error) {
  Failure failure = failure_of(error);
  const std::string full = full_disk_note(runner.setup.limits);
  if (failure.code == Errc::system && !full.empty()) failure.message = full;
  runner.tell(failure);
}

void serve_run(Runner& runner, const ReserveFolder& request) {
  RunFolder folder(request.run);
  runner.tell(Done{});
  Frame order = receive_frame(runner.control.get(), Deadline::never());
  try {
    if (order.type == Execute::kType) run_program(runner, order.as<Execute>(), &folder);
  } catch (const std::exception& error) {
    tell_failure(runner, error);
  }
  // If the caller goes away instead, it may yet come back to collect.
  while (order.type != Done::kType) order = receive_frame(runner.control.get(), Deadline::never());
  folder.give_up();
}

}  // namespace

bool Runner::shares(const Place& place) const {
  if (place.path.empty() || !has_account(setup) || place_of(place.path) != place) return false;
  // The systemd unit makes it read-only unless the site has opened it.
  return access(place.path.c_str(), W_OK | X_OK) == 0 ||
         (errno != EROFS && access(place.path.c_str(), X_OK) == 0);
}

void run_runner(Runner runner) {
  try {
    become_user(runner);
    const Frame request = receive_frame(runner.control.get(), Deadline::never());
    switch (request.type) {
      case Unpack::kType:
        return unpack_files(runner, request.as<Unpack>());
      case Collect::kType:
        return collect_files(runner, request.as<Collect>());
      case ReserveFolder::kType:
        return serve_run(runner, request.as<ReserveFolder>());
      default:
        return run_program(runner, request.as<Execute>(), nullptr);
    }
  } catch (const std::exception& error) {
    tell_failure(runner, error);
  }
}

}  // namespace dpuo::launcher
