// For `dpu-offload doctor`: attaches, has the DPUs move checked data for a moment, and prints
// "PATH BYTES_PER_SECOND UCX_VERSION STAGING TRANSPORT CACHE". Given a rank, 0 or 1, it does so
// with a probe on another host, which it hears on standard input and answers on descriptor 3.
#include <ucp/api/ucp.h>

#include <cstdio>
#include <numeric>

#include "client/bench/solo.hpp"
#include "common/sys/deadline.hpp"
#include "common/sys/error.hpp"
#include "common/sys/fd.hpp"
#include "common/sys/log.hpp"

namespace dpuo::bench {
namespace {

constexpr int kToPartner = 3;
constexpr uint32_t kBlockWords = 1 << 20;
constexpr size_t kBlockBytes = kBlockWords * sizeof(uint32_t);

// The doctor ends a probe that waits too long.
int gather_with_partner(const void* send, void* recv, size_t bytes, void* own_rank) {
  const uint32_t rank = *static_cast<uint32_t*>(own_rank);
  const std::span all(static_cast<char*>(recv), 2 * bytes);
  std::memcpy(&all[rank * bytes], send, bytes);
  try {
    // A null marks the start, since a login script may have printed something.
    write_all(kToPartner, std::string(1, '\0').append(&all[rank * bytes], bytes),
              Deadline::never());
    for (int byte = 1; byte > 0;) byte = std::getchar();
    if (std::fread(&all[(1 - rank) * bytes], 1, bytes, stdin) != bytes)
      fail(Errc::closed, "closed");
    return 0;
  } catch (const Error&) {
    tell_user("the other host's probe has ended");
    return 1;
  }
}

// Returns the bytes per second of one block.
double exchange(const dpu_offload::Context& context, uint32_t rank, uint32_t size) {
  const auto fill = [](uint32_t* block, uint32_t round, uint32_t from) {
    std::iota(block, block + kBlockWords, 2 * round + from + 1);
  };
  std::vector<uint32_t> send(size * size_t{kBlockWords});
  std::vector<uint32_t> recv(send.size());
  std::vector<uint32_t> expected(send.size());
  std::chrono::duration<double> spent{};
  // Two ranks must agree on the number.
  const Deadline end(std::chrono::milliseconds(size == 1 ? 200 : 0));
  uint32_t round = 0;
  for (; round < 2 * size || !end.passed(); ++round) {
    for (uint32_t other = 0; other < size; ++other) {
      fill(&send[other * size_t{kBlockWords}], round, rank);
      fill(&expected[other * size_t{kBlockWords}], round, other);
    }
    const Clock::time_point start = Clock::now();
    context.world().post(dpuo_ialltoall, send.data(), recv.data(), kBlockBytes).wait();
    if (round > 0) spent += Clock::now() - start;  // the first connects, and registers the buffers
    if (recv != expected) fail(Errc::system, "{} wrote wrong data", context.service(rank).dpu);
  }
  return static_cast<double>((round - 1) * kBlockBytes) / spent.count();
}

void probe(std::optional<uint32_t> paired_rank) {
  uint32_t rank = paired_rank.value_or(0);
  const dpuo_bootstrap pair{rank, 2, 0, gather_with_partner, &rank};
  const dpu_offload::Context context = paired_rank ? dpu_offload::Context(&pair) : attach_alone();
  const double rate = exchange(context, rank, paired_rank ? 2 : 1);
  std::printf("%s %.0f %s %s %s %s\n",
              context.memory_path() == DPUO_PATH_DIRECT ? "direct" : "thread", rate,
              ucp_get_version_string(),
              dpuo_avoids_staging(context.get()) != 0 ? "unstaged" : "staged",
              dpuo_get_transport(context.get()),
              dpuo_registers_each_post(context.get()) != 0 ? "uncached" : "cached");
}

}  // namespace
}  // namespace dpuo::bench

int main(int argc, char** argv) {
  try {
    std::optional<uint32_t> rank;
    if (argc > 1) rank = std::string_view(argv[1]) == "1" ? 1 : 0;
    dpuo::bench::probe(rank);
  } catch (const std::exception& error) {
    dpuo::tell_user(error.what());
    return 1;
  }
}
