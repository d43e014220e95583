#include "launcher/enclosure/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "common/sys/file.hpp"
#include "common/text/text.hpp"
#include "launcher/enclosure/mounts.hpp"
#include "launcher/transport/tar.hpp"

namespace dpuo::launcher {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNoteBytes = size_t{1} << 30;

Fd open_locked(const std::string& path, int flags) {
  Fd fd(open(path.c_str(), O_RDWR | O_CLOEXEC | flags, 0600));
  if (!fd || flock(fd.get(), LOCK_EX) != 0) fail_errno("cannot open {}", path);
  return fd;
}

bool same_file(const fs::path& a, const fs::path& b) {
  const fs::file_status status = fs::symlink_status(b);
  if (!fs::is_regular_file(status) || !fs::is_regular_file(fs::symlink_status(a)) ||
      status.permissions() != fs::status(a).permissions() || fs::file_size(a) != fs::file_size(b)) {
    return false;
  }
  std::ifstream first(a, std::ios::binary);
  std::ifstream second(b, std::ios::binary);
  using Bytes = std::istreambuf_iterator<char>;
  return std::equal(Bytes(first), Bytes(), Bytes(second), Bytes());
}

// Moves the tree's entries over those of `to`. A file that is the same keeps its time, and any
// other is newer than what was built from the old one, so that make does the right work.
void merge(const fs::path& from, const fs::path& to) {
  for (const std::string& name : list_folder(from)) {
    const fs::path fresh = from / name;
    const fs::path old = to / name;
    const fs::file_status status = fs::symlink_status(fresh);
    const fs::file_status old_status = fs::symlink_status(old);
    if (fs::is_directory(status) && fs::is_directory(old_status)) {
      merge(fresh, old);
    } else if (!same_file(fresh, old)) {
      if (fs::is_directory(status) || fs::is_directory(old_status)) fs::remove_all(old);
      if (fs::exists(old_status)) utimensat(AT_FDCWD, fresh.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
      fs::rename(fresh, old);
    }
  }
}

void shift_times(const std::string& folder, std::chrono::nanoseconds by) {
  const auto now = fs::file_time_type::clock::now();
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_symlink()) continue;
    fs::last_write_time(entry, std::min(entry.last_write_time() + by, now));
  }
}

// The job's folder: for each entry its path, and a number that changes when it does.
using Listing = std::vector<std::pair<std::string, uint64_t>>;

void add_entries(const std::string& folder, Listing& listing) {
  const std::string prefix = home_folder() + "/";
  for (const std::string& name : list_folder(prefix + folder)) {
    const std::string path = folder + "/" + name;
    struct stat status {};
    if (lstat((prefix + path).c_str(), &status) != 0) continue;
    if (S_ISDIR(status.st_mode)) {
      listing.emplace_back(path, std::hash<std::string>()(path));
      add_entries(path, listing);
    } else if (S_ISREG(status.st_mode) || S_ISLNK(status.st_mode)) {
      const std::string state = wire::encode(path, status.st_ino, status.st_size,
                                             status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
      listing.emplace_back(path, std::hash<std::string>()(state));
    }
  }
}

Listing list_home() {
  Listing listing;
  add_entries(".", listing);
  return listing;
}

std::string note_path(const std::string& run) {
  return sformat("{}/run-{}", scratch_folder(), to_hex(run));
}

// Each followed by a NUL.
std::string changed_paths(const std::string& note) {
  const auto before = wire::decode<std::vector<uint64_t>>(read_file(note, kMaxNoteBytes));
  std::string paths;
  for (const auto& entry : list_home()) {
    if (!std::binary_search(before.begin(), before.end(), entry.second))
      paths += entry.first + '\0';
  }
  return paths;
}

}  // namespace

void unpack_files(Runner& runner, const Unpack& request) {
  const std::chrono::nanoseconds ahead = std::chrono::system_clock::now().time_since_epoch() -
                                         std::chrono::nanoseconds(request.now_ns);
  const bool shared = runner.shares(request.place);
  runner.tell(Unpacking{shared});
  if (shared) return;

  // In turns, since each task of a node may bring the same files.
  const Fd turn = open_locked(scratch_folder() + "/lock", O_CREAT);
  const std::string staging = scratch_folder() + "/staging";
  remove_tree(staging);
  try {
    make_folders(staging, 0700);
    if (const auto complaint = unpack_into(staging, runner.input.get(), /*keep_times=*/true)) {
      const std::string full = full_disk_note(runner.setup.limits);
      throw Error(Errc::system, full.empty() ? *complaint : full);
    }
    runner.input.reset();
    receive_message<Done>(runner.control.get(), Deadline::never());
    shift_times(staging, ahead);
    merge(staging, home_folder());
  } catch (const std::exception&) {
    remove_tree(staging);
    throw;
  }
  remove_tree(staging);
  runner.tell(Done{});
}

FilesBefore::FilesBefore(const std::string& run)
    : path_(note_path(run)), note_(open_locked(path_, O_CREAT | O_TRUNC)) {
  std::vector<uint64_t> states;
  for (const auto& entry : list_home()) states.push_back(entry.second);
  std::sort(states.begin(), states.end());
  write_all(note_.get(), wire::encode(states), Deadline::never());
}

bool FilesBefore::finish() {
  const bool changed = !changed_paths(path_).empty();
  if (!changed) unlink(path_.c_str());
  note_.reset();
  return changed;
}

void collect_files(Runner& runner, const Collect& request) {
  const std::string path = note_path(request.run);
  if (!file_exists(path)) fail(Errc::not_found, "the DPU has lost the job's folder");
  const Fd note = open_locked(path, 0);
  const Fd list = checked_fd(memfd_create("list", MFD_CLOEXEC), "memfd_create");
  if (file_exists(path)) write_all(list.get(), changed_paths(path), Deadline::never());
  lseek(list.get(), 0, SEEK_SET);
  const auto complaint = run_tar(
      {"--create", "--sparse", "--mode=u+rwX,ug-s", "--no-recursion", "--null", "--files-from=-"},
      list.get(), runner.output.get());
  runner.output.reset();
  if (complaint) throw Error(Errc::system, *complaint);
  unlink(path.c_str());
  runner.tell(Done{});
}

}  // namespace dpuo::launcher
