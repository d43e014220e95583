// For `dpu-offload doctor`: attaches, has the DPU copy checked data within this process for a
// moment, and prints "PATH BYTES_PER_SECOND UCX_VERSION STAGING".
#include <ucp/api/ucp.h>

#include <cstdio>
#include <numeric>

#include "client/bench/solo.hpp"
#include "common/sys/deadline.hpp"
#include "common/sys/error.hpp"
#include "common/sys/log.hpp"

namespace dpuo::bench {
namespace {

void probe() {
  const dpu_offload::Context context = attach_alone();
  std::vector<uint32_t> send(1 << 20);
  std::vector<uint32_t> recv(send.size());
  const size_t bytes = send.size() * sizeof send[0];
  std::chrono::duration<double> spent{};
  uint32_t rounds = 0;
  for (const Deadline end(std::chrono::milliseconds(200)); rounds < 2 || !end.passed(); ++rounds) {
    std::iota(send.begin(), send.end(), rounds + 1);
    const Clock::time_point start = Clock::now();
    context.world().post(dpuo_ialltoall, send.data(), recv.data(), bytes).wait();
    if (rounds > 0) spent += Clock::now() - start;  // the first registers the buffers
    if (recv != send) fail(Errc::system, "{} wrote wrong data", context.service(0).dpu);
  }
  std::printf("%s %.0f %s %s\n", context.memory_path() == DPUO_PATH_DIRECT ? "direct" : "thread",
              static_cast<double>((rounds - 1) * bytes) / spent.count(), ucp_get_version_string(),
              dpuo_avoids_staging(context.get()) != 0 ? "unstaged" : "staged");
}

}  // namespace
}  // namespace dpuo::bench

int main() {
  try {
    dpuo::bench::probe();
  } catch (const std::exception& error) {
    dpuo::tell_user(error.what());
    return 1;
  }
}
