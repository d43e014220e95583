#include "launcher/enclosure/unpack.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "common/sys/file.hpp"
#include "launcher/enclosure/mounts.hpp"
#include "launcher/enclosure/run_folder.hpp"
#include "launcher/transport/digest.hpp"
#include "launcher/transport/tar.hpp"

namespace dpuo::launcher {
namespace {

namespace fs = std::filesystem;

void choose_files(const Runner& runner, const std::string& folder) {
  for (bool more = true; more;) {
    const auto offer = receive_message<OfferFiles>(runner.control.get(), Deadline::never());
    WantFiles want;
    for (const auto& file : offer.files) {
      const bool has_it =
          file.second != 0 && content_digest(folder + "/" + file.first) == file.second;
      if (!has_it) want.paths.push_back(file.first);
    }
    runner.tell(want);
    more = !offer.files.empty();
  }
}

void shift_times(const std::string& folder, std::chrono::nanoseconds by) {
  const auto now = fs::file_time_type::clock::now();
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_symlink()) continue;
    fs::last_write_time(entry, std::min(entry.last_write_time() + by, now));
  }
}

// Moves the tree's entries over those of `to`. One that replaces another is newer than what was
// built from that, so that make does the right work.
void merge(const fs::path& from, const fs::path& to) {
  for (const std::string& name : list_folder(from)) {
    const fs::path fresh = from / name;
    const fs::path old = to / name;
    const fs::file_status status = fs::symlink_status(fresh);
    const fs::file_status old_status = fs::symlink_status(old);
    if (fs::is_directory(status) && fs::is_directory(old_status)) {
      merge(fresh, old);
      continue;
    }
    if (fs::is_directory(status) || fs::is_directory(old_status)) fs::remove_all(old);
    if (fs::exists(old_status)) utimensat(AT_FDCWD, fresh.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
    fs::rename(fresh, old);
  }
}

}  // namespace

void unpack_files(Runner& runner, const Unpack& request) {
  const std::chrono::nanoseconds ahead = std::chrono::system_clock::now().time_since_epoch() -
                                         std::chrono::nanoseconds(request.now_ns);
  const bool shared = runner.shares(request.place);
  runner.tell(Unpacking{shared});
  if (shared) return;

  // In turns, since each task of a node may bring the same files.
  const Fd turn = take_lock("copying");
  const std::string folder = folder_of_run(request.run);
  choose_files(runner, folder);
  const std::string staging = scratch_folder() + "/.staging";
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
    merge(staging, folder);
  } catch (const std::exception&) {
    remove_tree(staging);
    throw;
  }
  remove_tree(staging);
  runner.tell(Done{});
}

}  // namespace dpuo::launcher
