#include <getopt.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "common/sys/log.hpp"
#include "common/sys/process.hpp"
#include "common/sys/socket.hpp"
#include "common/sys/version.hpp"
#include "common/text/text.hpp"
#include "daemon/server/server.hpp"

namespace dpuo::daemon {
namespace {

constexpr const char* kUsage = R"(Usage: dpu-offload-daemon [OPTION...] [FILE]

Runs one service process on a DPU and serves job after job, until SIGTERM. Under Slurm the agent
starts it. By hand, it listens where the v1 endpoint FILE says (default: OFFLOAD_CONFIG_FILE_PATH),
or else at DPU_OFFLOAD_SERVER_ADDR and DPU_OFFLOAD_SERVER_PORT, and admits ranks that have the key
in DPU_OFFLOAD_KEY_FILE (default: ~/.config/dpu-offload/key).

  --dpu NAME          this DPU's name in FILE (default: the host name)
  --process N         which of the DPU's service processes this is (default: 0)
  --pool SIZE         memory for data in transit, at least 8M (default: 64M)
  --avoid-staging     move large blocks from host to host where the adapter can
  --log-level LEVELS  such as "debug" or "warning,peer=debug" (default: info)
  --managed           take the settings from the agent, on descriptor 3
  --help, --version
)";

void run_managed(bool unstaged) {
  const Fd agent(dup(kDaemonLinkFd));
  if (!agent) fail(Errc::invalid, "--managed is for the agent; see --help");
  const Deadline deadline(std::chrono::seconds(10));
  std::optional<Server> server;
  try {
    Startup startup = managed_startup(Fd(kDaemonLinkFd));
    startup.unstaged = unstaged;
    const DaemonReady ready{startup.setup.rank_port, startup.setup.peer_port};
    server.emplace(std::move(startup));
    send_message(agent.get(), ready, deadline);
  } catch (const Error& error) {
    send_message(agent.get(), Failure{error.code(), error.what()}, deadline);
    throw;
  }
  server->run();
}

void run_manual(const ManualOptions& options) {
  Startup startup = manual_startup(options);
  const DaemonSetup setup = startup.setup;
  Server server(std::move(startup));
  log_info("daemon", "{} is ready at {}", setup.dpu, host_port(setup.address, setup.rank_port));
  server.run();
}

int run(int argc, char** argv) {
  static constexpr std::array<option, 9> kOptions{{{"dpu", required_argument, nullptr, 'd'},
                                                   {"process", required_argument, nullptr, 'n'},
                                                   {"pool", required_argument, nullptr, 'p'},
                                                   {"log-level", required_argument, nullptr, 'l'},
                                                   {"avoid-staging", no_argument, nullptr, 'a'},
                                                   {"managed", no_argument, nullptr, 'm'},
                                                   {"help", no_argument, nullptr, 'h'},
                                                   {"version", no_argument, nullptr, 'v'}}};
  ManualOptions options;
  bool managed = false;
  for (int code = 0; (code = getopt_long(argc, argv, "", kOptions.data(), nullptr)) != -1;) {
    if (code == 'h') return std::fputs(kUsage, stdout) < 0 ? 1 : 0;
    if (code == 'v') return std::printf("dpu-offload-daemon %s\n", release_version()) < 0 ? 1 : 0;
    if (code == '?') fail(Errc::invalid, "see dpu-offload-daemon --help");
    if (code == 'm') managed = true;
    if (code == 'a') options.unstaged = true;
    if (code == 'd') options.dpu = optarg;
    if (code == 'p') options.pool = optarg;
    if (code == 'l') options.log_levels = optarg;
    if (code == 'n') {
      const auto number = parse_number(optarg);
      if (!number || *number > UINT16_MAX) fail(Errc::invalid, "--process takes a number from 0");
      options.process = static_cast<uint32_t>(*number);
    }
  }
  if (optind < argc) options.file = argv[optind++];
  if (optind < argc) fail(Errc::invalid, "give one endpoint file; see --help");

  std::signal(SIGPIPE, SIG_IGN);
  // A connection to each peer costs descriptors, and RDMA pins the pool.
  raise_soft_limit(RLIMIT_NOFILE);
  raise_soft_limit(RLIMIT_MEMLOCK);
  // Bursts of messages would otherwise make the heap grow and shrink, with page faults each time.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  managed ? run_managed(options.unstaged) : run_manual(options);
  return 0;
}

}  // namespace
}  // namespace dpuo::daemon

int main(int argc, char** argv) {
  try {
    return dpuo::daemon::run(argc, argv);
  } catch (const std::exception& error) {
    dpuo::tell_user(error.what());
    return 1;
  }
}
