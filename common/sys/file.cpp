#include "common/sys/file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <mutex>

#include "common/sys/error.hpp"
#include "common/sys/fd.hpp"

namespace dpuo {
namespace {

Fd open_regular(const std::string& path, struct stat& status) {
  // Without O_NONBLOCK, opening a FIFO would wait for ever.
  Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!fd || fstat(fd.get(), &status) != 0) fail_errno("cannot read {}", path);
  if (!S_ISREG(status.st_mode)) fail(Errc::invalid, "{} is not a regular file", path);
  return fd;
}

std::string read_all(const Fd& fd, const std::string& path, size_t size_hint, size_t limit) {
  std::string content;
  std::array<char, 16384> chunk{};
  if (size_hint <= limit) content.reserve(size_hint);
  while (size_hint <= limit && content.size() <= limit) {
    const ssize_t got = read(fd.get(), chunk.data(), chunk.size());
    if (got == 0) return content;
    if (got < 0 && errno != EINTR) fail_errno("cannot read {}", path);
    if (got > 0) content.append(chunk.data(), static_cast<size_t>(got));
  }
  fail(Errc::limit, "{} is larger than the limit of {} bytes", path, limit);
}

void fill(const Fd& fd, const std::string& path, std::string_view content, mode_t mode) {
  if (fchmod(fd.get(), mode) != 0) fail_errno("cannot set the mode of {}", path);
  while (!content.empty()) {
    const ssize_t written = write(fd.get(), content.data(), content.size());
    if (written < 0 && errno != EINTR) fail_errno("cannot write {}", path);
    if (written > 0) content.remove_prefix(static_cast<size_t>(written));
  }
}

}  // namespace

std::string read_file(const std::string& path, size_t limit) {
  struct stat status {};
  const Fd fd = open_regular(path, status);
  return read_all(fd, path, static_cast<size_t>(status.st_size), limit);
}

std::string read_private_file(const std::string& path, size_t limit) {
  struct stat status {};
  const Fd fd = open_regular(path, status);
  if (status.st_uid != geteuid()) {
    fail(Errc::denied, "{} belongs to uid {}; it must belong to uid {}", path, status.st_uid,
         geteuid());
  }
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    fail(Errc::denied, "{} is open to other users (mode {:04o}); run `chmod 600` on it", path,
         status.st_mode & ALLPERMS);
  }
  return read_all(fd, path, static_cast<size_t>(status.st_size), limit);
}

void replace_file(const std::string& path, std::string_view content, mode_t mode) {
  std::string draft = path + ".XXXXXX";
  const Fd fd(mkostemp(draft.data(), O_CLOEXEC));
  if (!fd) fail_errno("cannot write {}", path);
  try {
    fill(fd, path, content, mode);
    if (rename(draft.c_str(), path.c_str()) != 0) fail_errno("cannot write {}", path);
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
}

void create_file(const std::string& path, std::string_view content, mode_t mode) {
  const Fd fd(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!fd) fail_errno("cannot create {}", path);
  try {
    fill(fd, path, content, mode);
  } catch (const Error&) {
    unlink(path.c_str());
    throw;
  }
}

void append_lines(int fd, std::string_view lines) {
  // Not flock(), with which any reader of the file could hold us up.
  static std::mutex turn;
  const std::lock_guard lock(turn);
  const off_t size = lseek(fd, 0, SEEK_END);
  char last = '\n';
  if (size < 0 || (size > 0 && pread(fd, &last, 1, size - 1) < 0)) fail_errno("cannot read");
  try {
    write_all(fd, (last == '\n' ? "" : "\n") + std::string(lines), std::chrono::seconds(1));
  } catch (const Error&) {
    // Never longer, since the file may have been rotated by truncation.
    if (lseek(fd, 0, SEEK_END) > size && ftruncate(fd, size) != 0) fail_errno("cannot truncate");
    throw;
  }
}

void make_folders(const std::string& path, mode_t mode) {
  if (file_exists(path)) return;
  if (const std::string parent = parent_folder(path); parent != path) make_folders(parent, 0755);
  if (mkdir(path.c_str(), mode) == 0 ? chmod(path.c_str(), mode) != 0 : errno != EEXIST) {
    fail_errno("cannot create {}", path);
  }
}

void remove_tree(const std::string& path) noexcept {
  const auto remove_entry = [](const char* entry, const struct stat*, int, FTW*) {
    (void)remove(entry);
    return 0;
  };
  nftw(path.c_str(), remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  const auto close_folder = [](DIR* open) { closedir(open); };
  const std::unique_ptr<DIR, decltype(close_folder)> folder(opendir(path.c_str()), close_folder);
  if (!folder) return names;
  while (const dirent* entry = readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

std::string link_target(const std::string& path) {
  std::array<char, PATH_MAX> target{};
  const ssize_t length = readlink(path.c_str(), target.data(), target.size());
  return {target.data(), static_cast<size_t>(std::max<ssize_t>(length, 0))};
}

bool file_exists(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0;
}

std::string parent_folder(const std::string& path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string::npos) return ".";
  return slash == 0 ? "/" : path.substr(0, slash);
}

}  // namespace dpuo
