#include "launcher/transport/digest.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/sys/fd.hpp"
#include "common/sys/file.hpp"
#include "common/wire/wire.hpp"

namespace dpuo::launcher {

uint64_t content_digest(const std::string& path) {
  constexpr off_t kBlockBytes = off_t{128} << 10;
  const std::hash<std::string_view> hash;
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return 0;
  if (S_ISLNK(status.st_mode)) return hash(link_target(path));
  if (!S_ISREG(status.st_mode)) return 0;
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  uint64_t digest = hash(wire::encode(status.st_size, status.st_mode & S_IXUSR));
  std::string block(std::min(status.st_size, kBlockBytes), '\0');
  // Blocks of zeros do not count, so that holes can be skipped.
  for (off_t at = 0; at < status.st_size; at += kBlockBytes) {
    const off_t data = lseek(file.get(), at, SEEK_DATA);
    if (data < 0) return errno == ENXIO ? digest : 0;
    at = data - data % kBlockBytes;
    const ssize_t got = pread(file.get(), block.data(), block.size(), at);
    if (got < 0) return 0;
    const std::string_view bytes(block.data(), static_cast<size_t>(got));
    if (bytes.find_first_not_of('\0') == std::string_view::npos) continue;
    digest = hash(wire::encode(digest, at, hash(bytes)));
  }
  return digest;
}

}  // namespace dpuo::launcher
