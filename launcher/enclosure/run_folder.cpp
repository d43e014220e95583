#include "launcher/enclosure/run_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "common/sys/file.hpp"
#include "common/text/text.hpp"
#include "config/job/options.hpp"
#include "launcher/enclosure/mounts.hpp"
#include "launcher/transport/digest.hpp"
#include "launcher/transport/tar.hpp"

namespace dpuo::launcher {
namespace {

constexpr size_t kMaxNoteBytes = size_t{1} << 30;

// A hash of an entry's path and status, and its content_digest(). On tmpfs, a write through a
// mapping can leave the status as it was.
using Note = std::vector<std::pair<uint64_t, uint64_t>>;

std::string own_copy_of(const std::string& run) {
  if (!is_service_name(run)) fail(Errc::invalid, "{} is not a run's name", in_quotes(run));
  return scratch_folder() + "/" + run;
}

std::string note_of(const std::string& run) {
  return own_copy_of(run) + ".note";
}

// Calls `visit` for each folder, file and link below top/path, parents first. Each is made
// readable.
void walk(const std::string& top, const std::string& path,
          const std::function<void(const std::string&, const struct stat&)>& visit) {
  for (const std::string& name : list_folder(top + "/" + path)) {
    const std::string entry = path + "/" + name;
    const std::string whole = top + "/" + entry;
    struct stat status {};
    if (lstat(whole.c_str(), &status) != 0) continue;
    const bool is_folder = S_ISDIR(status.st_mode);
    if (!is_folder && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) continue;
    const mode_t needed = S_IRUSR | (is_folder ? S_IXUSR : 0);
    if ((status.st_mode & needed) != needed && chmod(whole.c_str(), status.st_mode | needed) == 0) {
      lstat(whole.c_str(), &status);
    }
    visit(entry, status);
    if (is_folder) walk(top, entry, visit);
  }
}

uint64_t hash_of(const std::string& path, const struct stat& status) {
  if (S_ISDIR(status.st_mode)) return std::hash<std::string>()(path);
  return std::hash<std::string>()(wire::encode(path, status.st_ino, status.st_size,
                                               status.st_ctim.tv_sec, status.st_ctim.tv_nsec));
}

std::vector<std::string> changed_paths(const std::string& run) {
  const auto before = wire::decode<Note>(read_file(note_of(run), kMaxNoteBytes));
  const std::string top = folder_of_run(run);
  std::vector<std::string> paths;
  walk(top, ".", [&](const std::string& path, const struct stat& status) {
    const uint64_t hash = hash_of(path, status);
    const auto old = std::ranges::lower_bound(before, hash, {}, &Note::value_type::first);
    if (old == before.end() || *old != std::pair(hash, content_digest(top + "/" + path))) {
      paths.push_back(path);
    }
  });
  return paths;
}

void copy_home(const std::string& to) {
  namespace fs = std::filesystem;
  make_folders(to, 0700);
  walk(home_folder(), ".", [&](const std::string& path, const struct stat& status) {
    const std::string from = home_folder() + "/" + path;
    if (S_ISDIR(status.st_mode)) return make_folders(to + "/" + path, 0755);
    std::error_code error;
    fs::copy(from, to + "/" + path, fs::copy_options::copy_symlinks, error);
    if (error && file_exists(from)) {
      fail(Errc::system, "cannot copy the job's folder for a second program: {}", error.message());
    }
  });
}

}  // namespace

Fd take_lock(const std::string& name, bool wait) {
  const std::string path = sformat("{}/.{}", scratch_folder(), name);
  Fd fd(open(path.c_str(), O_RDWR | O_CLOEXEC | O_CREAT, 0600));
  if (!fd) fail_errno("cannot open {}", path);
  if (flock(fd.get(), LOCK_EX | (wait ? 0 : LOCK_NB)) != 0) fd.reset();
  return fd;
}

std::string folder_of_run(const std::string& run) {
  return !run.empty() && file_exists(own_copy_of(run)) ? own_copy_of(run) : home_folder();
}

RunFolder::RunFolder(const std::string& run) : run_(run), home_lock_(take_lock("home", false)) {
  const std::string copy = own_copy_of(run);
  writing_ = take_lock("run-" + run);
  if (home_lock_) return;
  const Fd turn = take_lock("copying");
  try {
    copy_home(copy);
  } catch (const Error& error) {
    remove_tree(copy);
    fail(error.code(), "{}; see programs.disk in the DPU's agent.toml", error.what());
  }
}

std::string RunFolder::path() const {
  return folder_of_run(run_);
}

void RunFolder::note_files() {
  Note note;
  const std::string top = path();
  walk(top, ".", [&](const std::string& entry, const struct stat& status) {
    note.emplace_back(hash_of(entry, status), content_digest(top + "/" + entry));
  });
  std::sort(note.begin(), note.end());
  replace_file(note_of(run_), wire::encode(note), 0600);
}

bool RunFolder::finish() {
  const bool changed = !changed_paths(run_).empty();
  writing_.reset();
  return changed;
}

void RunFolder::give_up() {
  for (const std::string& path :
       {own_copy_of(run_), note_of(run_), scratch_folder() + "/.run-" + run_}) {
    remove_tree(path);
  }
  home_lock_.reset();
}

void collect_files(Runner& runner, const Collect& request) {
  if (!file_exists(note_of(request.run)))
    fail(Errc::not_found, "the DPU has lost the job's folder");
  const Fd ended = take_lock("run-" + request.run);
  // The job's other programs may be at work in the same folder.
  const Packing packing{folder_of_run(request.run), changed_paths(request.run), false,
                        /*may_vanish=*/true};
  const auto complaint = pack(packing, runner.output.get());
  runner.output.reset();
  if (complaint) throw Error(Errc::system, *complaint);
  runner.tell(Done{});
}

}  // namespace dpuo::launcher
