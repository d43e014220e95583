#include "launcher/exec/copy.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "common/sys/log.hpp"
#include "common/text/text.hpp"
#include "launcher/transport/digest.hpp"
#include "launcher/transport/tar.hpp"

namespace dpuo::launcher {
namespace {

namespace fs = std::filesystem;

// What tar is to pack, as seen from which folder.
struct Source {
  std::string folder;
  std::string name;
};

Source source_of(const std::string& text) {
  fs::path path = text;
  const std::string here = own_place().path + "/";
  if (here != "/" && text.starts_with(here)) path = "./" + text.substr(here.size());
  if (path.is_relative() && std::ranges::count(path, fs::path("..")) == 0) {
    return {".", "./" + path.lexically_normal().string()};
  }
  if (!path.has_filename()) path = path.parent_path();
  if (path.filename() == ".." || path.filename() == ".") path = fs::canonical(path);
  return {path.parent_path(), "./" + path.filename().string()};
}

// A link that is named is followed, and those within a folder are not.
Packing list_source(const std::string& path, uint64_t& bytes) {
  const Source source = source_of(path);
  if (!fs::is_directory(path)) {
    bytes = fs::file_size(path);
    return {source.folder, {source.name}, /*follow_links=*/true};
  }
  Packing packing{source.folder, {source.name + "/."}};
  const std::string top = source.folder + "/" + source.name + "/";
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(top)) {
    const fs::file_status status = entry.symlink_status();
    if (fs::is_regular_file(status)) bytes += entry.file_size();
    if (!fs::is_other(status))
      packing.paths.push_back(entry.path().string().substr(source.folder.size() + 1));
  }
  return packing;
}

// Leaves in `packing` what the DPU does not have yet.
void keep_wanted(const Call& call, Packing& packing) {
  constexpr size_t kFilesInOffer = 500;  // the longest paths fit a message
  const std::vector<std::string> paths = std::exchange(packing.paths, {});
  auto next = paths.begin();
  for (bool more = true; more;) {
    OfferFiles offer;
    for (; next != paths.end() && offer.files.size() < kFilesInOffer; ++next) {
      const fs::path file = packing.folder + "/" + *next;
      offer.files.emplace_back(*next,
                               content_digest(packing.follow_links ? fs::canonical(file) : file));
    }
    // The runner reads it only when its turn has come.
    send_message(call.control.get(), offer, Deadline::never());
    const auto want = call.listen().as<WantFiles>();
    packing.paths.insert(packing.paths.end(), want.paths.begin(), want.paths.end());
    more = !offer.files.empty();
  }
}

bool copy_one(const JobRef& job, const std::string& dpu, const std::string& run,
              const std::string& path) {
  if (access(path.c_str(), R_OK) != 0) throw Error(errno_code(errno), errno_text(errno));
  Call call(job, dpu, Purpose::files);
  if (call.facts.folder_was_lost) tell_user(sformat("{}: {}", dpu, kLostFolderNotice));
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  call.tell(Unpack{run, own_place(), std::chrono::nanoseconds(now).count()});
  if (call.listen().as<Unpacking>().shared) return false;
  uint64_t bytes = 0;
  Packing packing = list_source(path, bytes);
  if (bytes > call.facts.limits.disk_bytes) {
    fail(Errc::limit, "it has {}, and programs.disk in the DPU's agent.toml allows a job {}",
         format_bytes(bytes), format_bytes(call.facts.limits.disk_bytes));
  }
  keep_wanted(call, packing);
  const auto complaint = pack(packing, call.input.get());
  const bool cut_off = wait_for(call.input.get(), 0, std::chrono::seconds(0));
  if (complaint && !cut_off) throw Error(Errc::system, *complaint);
  call.input.reset();
  // If the runner has stopped reading, it tells why.
  complaint ? call.tell(Failure{Errc::system, *complaint}) : call.tell(Done{});
  call.listen().expect(Done::kType);
  return true;
}

std::string make_fresh_folder(const std::string& parent, const std::string& name) {
  std::error_code error;
  fs::create_directories(parent, error);
  if (error) fail(Errc::system, "cannot create {}: {}", parent, errno_text(error.value()));
  for (uint32_t number = 1;; ++number) {
    std::string path = sformat("{}/{}{}", parent, name, number > 1 ? sformat(".{}", number) : "");
    if (mkdir(path.c_str(), 0777) == 0) return path;
    if (errno != EEXIST) fail_errno("cannot create {}", path);
  }
}

// Of a full disk or quota, tar may say only that a write was short.
std::string why_full(const std::string& folder) {
  std::string probe = folder + "/.XXXXXX";
  const Fd file(mkostemp(probe.data(), O_CLOEXEC));
  const int cause = file ? posix_fallocate(file.get(), 0, off_t{1} << 20) : errno;
  if (file) unlink(probe.c_str());
  return cause != 0 ? errno_text(cause) + "; " : "";
}

}  // namespace

Place own_place() {
  std::error_code removed;
  return place_of(fs::current_path(removed));
}

std::string landing_path(const std::string& path) {
  return source_of(path).name;
}

bool copy_to_dpu(const JobRef& job, const std::string& dpu, const std::string& run,
                 const std::vector<std::string>& paths) {
  std::map<fs::path, std::string> landed;
  for (const std::string& path : paths) {
    try {
      const std::string& other = landed.emplace(landing_path(path), path).first->second;
      if (other != path && !fs::equivalent(other, path)) {
        fail(Errc::invalid, "it would take the place of {}", in_quotes(other));
      }
      if (!copy_one(job, dpu, run, path)) return false;
    } catch (const std::exception& error) {
      fail(failure_of(error).code, "cannot copy {}: {}", in_quotes(path), error.what());
    }
  }
  return true;
}

std::string fetch_results(const JobRef& job, const std::string& dpu, const std::string& run,
                          const std::string& parent) {
  Call call(job, dpu, Purpose::files);
  call.tell(Collect{run});
  // The archive's first bytes show that there is one.
  wait_for(call.output.get(), POLLIN, Deadline::never());
  int waiting = 0;
  if (ioctl(call.output.get(), FIONREAD, &waiting) == 0 && waiting == 0) {
    call.listen().expect(Done::kType);
    return "";
  }
  std::string folder = make_fresh_folder(parent, dpu);
  const auto complaint = unpack_into(folder, call.output.get(), /*keep_times=*/false);
  call.output.reset();
  const std::string cause = complaint ? why_full(folder) + *complaint : "";
  rmdir(folder.c_str());  // if it is empty
  if (complaint) fail(Errc::system, "in {}: {}", folder, cause);
  call.listen().expect(Done::kType);
  return folder;
}

}  // namespace dpuo::launcher
