#include "common/sys/headroom.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <vector>

#include "common/sys/error.hpp"
#include "common/sys/fd.hpp"

namespace dpuo {
namespace {

// Some times what a session takes, so that the program keeps room of its own.
constexpr size_t kDescriptors = 64;
constexpr size_t kAddressSpaceMib = 256;

}  // namespace

void check_headroom() {
  std::vector<Fd> descriptors;
  while (descriptors.size() < kDescriptors) {
    if (descriptors.emplace_back(open("/", O_PATH | O_CLOEXEC))) continue;
    fail(Errc::limit, "fewer than {} file descriptors are left; raise `ulimit -n`", kDescriptors);
  }
  constexpr size_t kBytes = kAddressSpaceMib << 20;
  void* space = mmap(nullptr, kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (space == MAP_FAILED) {
    fail(Errc::limit, "less than {} MiB of address space is left; raise `ulimit -v`",
         kAddressSpaceMib);
  }
  munmap(space, kBytes);
}

}  // namespace dpuo
