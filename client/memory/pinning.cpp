#include "client/memory/pinning.hpp"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "common/protocol/messages.hpp"
#include "common/sys/error.hpp"
#include "common/sys/file.hpp"

namespace dpuo::client {
namespace {

// Empty if it cannot be read.
std::string own_proc_file(const std::string& name) {
  try {
    return read_file("/proc/self/" + name, size_t{1} << 20);
  } catch (const Error&) {
    return "";
  }
}

bool is_exempt_from_memlock() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return false;
  if ((sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) == 0) return false;
  // The capability counts only in the first user namespace, which maps every id.
  static const bool counts = own_proc_file("uid_map").find("4294967295") != std::string::npos;
  return counts;
}

}  // namespace

std::optional<uint64_t> pin_ceiling() {
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY ||
      is_exempt_from_memlock()) {
    return std::nullopt;
  }
  return limit.rlim_cur / 2;
}

uint64_t pinned_bytes() {
  constexpr std::string_view kField = "\nVmPin:";
  const std::string status = own_proc_file("status");
  const size_t at = status.find(kField);
  return at == std::string::npos ? 0
                                 : std::strtoull(&status[at + kField.size()], nullptr, 10) << 10;
}

void check_room_for_queues() {
  constexpr uint64_t kQueueBytes = 7936 << 10;  // a little more than they take on soft-RoCE
  const auto ceiling = pin_ceiling();
  if (!ceiling) return;
  const uint64_t limit = 2 * *ceiling;
  const uint64_t pinned = pinned_bytes();
  if (pinned + kQueueBytes <= limit) return;
  fail(Errc::limit,
       "RDMA needs 8 MiB of locked memory, but `ulimit -l` is {} KiB and {} KiB are in use. Raise "
       "it",
       limit >> 10, pinned >> 10);
}

void pin_send_buffers(ucx::Endpoint& endpoint) {
  static constexpr std::array<char, 4096> kFilling{};
  endpoint.send(kMemoryReply, /*header=*/"", kFilling, /*eager=*/true, nullptr);
}

}  // namespace dpuo::client
