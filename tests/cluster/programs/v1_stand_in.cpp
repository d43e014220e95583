// Has the habits of a daemon built on dpu_offload_service, and of its client (`v1_stand_in
// client`).
//
// It takes the v1 file only in its strictest form and matches names by prefix, the last match
// winning. Its rank port opens once all peers are up, and moves silently if it is busy. A bare
// connection kills it, and it crashes when its client has left. It shares no parser with the
// product.
#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "common/sys/socket.hpp"
#include "common/text/text.hpp"

namespace dpuo {
namespace {

using namespace std::chrono_literals;

constexpr size_t kGreetingBytes = 64;

struct Process {
  std::string host;
  std::string dpu;
  std::string address;
  uint16_t peer_port;
  uint16_t rank_port;
};

std::string variable(const char* name) {
  if (auto value = get_variable(name)) return *value;
  fail(Errc::invalid, "{} is not set", name);
}

size_t number(std::string_view text) {
  return parse_number(text).value();
}

std::vector<Process> read_processes() {
  const std::string text = read_file(variable("OFFLOAD_CONFIG_FILE_PATH"), 1 << 20);
  if (!text.starts_with("# Format version: 1\n")) fail(Errc::invalid, "no header");
  std::vector<Process> processes;
  for (const std::string_view line : split(text, '\n')) {
    const auto entries = split(line, ',');
    for (size_t i = 1; i < entries.size(); ++i) {
      const auto parts = split(entries[i], ':');
      const auto peer_ports = split(parts.at(2), '&');
      for (size_t p = 0; p < peer_ports.size(); ++p) {
        processes.push_back({std::string(entries[0]), std::string(parts[0]), std::string(parts[1]),
                             static_cast<uint16_t>(number(peer_ports[p])),
                             static_cast<uint16_t>(number(split(parts.at(3), '&').at(p)))});
      }
    }
  }
  return processes;
}

size_t own_index(const std::vector<Process>& processes, size_t per_dpu) {
  const std::string list = variable("DPU_OFFLOAD_LIST_DPUS");
  const auto dpus = split(list, ',');
  size_t own = SIZE_MAX;
  for (size_t i = 0; i < dpus.size(); ++i) {
    if (processes.at(i * per_dpu).dpu != dpus[i]) fail(Errc::invalid, "the list is out of order");
    if (host_name().starts_with(dpus[i])) own = i * per_dpu;
  }
  return own + number(variable("DPU_OFFLOAD_SERVICE_PROCESS_LOCAL_ID"));
}

void await_peer(const Process& peer) {
  for (;;) {
    try {
      tcp_connect(peer.address, peer.peer_port, 10s);
      return;
    } catch (const Error&) {
      std::this_thread::sleep_for(20ms);
    }
  }
}

[[noreturn]] void serve() {
  const std::vector<Process> processes = read_processes();
  const size_t own =
      own_index(processes, number(variable("DPU_OFFLOAD_SERVICE_PROCESSES_PER_DPU")));
  if (own != number(variable("DPU_OFFLOAD_SERVICE_PROCESS_GLOBAL_ID")))
    fail(Errc::invalid, "wrong id");
  const Process& self = processes.at(own);
  const Fd peers = tcp_listen(self.address, self.peer_port);
  for (const Process& peer : processes) await_peer(peer);
  Fd ranks;
  try {
    ranks = tcp_listen(self.address, self.rank_port);
  } catch (const Error&) {
    ranks = tcp_listen(self.address, 0);
  }
  std::fprintf(stderr, "service process %zu is up; %s\n", own,
               get_variable("MOTTO").value_or("").c_str());

  wait_for(ranks.get(), POLLIN, Deadline::never());
  const Fd client = accept_connection(ranks.get());
  std::string greeting(kGreetingBytes, ' ');
  read_exactly(client.get(), greeting, 10s);
  greeting = sformat("{} of {} on {}, pid {}", own, processes.size(), self.dpu, getpid());
  greeting.resize(kGreetingBytes, ' ');
  write_all(client.get(), greeting, 10s);
  std::abort();
}

void visit() {
  std::vector<Process> own;
  for (const Process& process : read_processes()) {
    if (!host_name().starts_with(process.host)) continue;
    if (!own.empty() && own.back().host != process.host) own.clear();
    own.push_back(process);
  }
  const Process& server = own.at(number(variable("SLURM_LOCALID")) % own.size());
  const Fd socket = tcp_connect(server.address, server.rank_port, 10s);  // one try only
  std::string greeting(kGreetingBytes, ' ');
  write_all(socket.get(), greeting, 10s);
  read_exactly(socket.get(), greeting, 10s);
  std::printf("%s is served by %s\n", host_name().c_str(), std::string(trim(greeting)).c_str());
}

}  // namespace
}  // namespace dpuo

int main(int argc, char** /*argv*/) {
  try {
    argc > 1 ? dpuo::visit() : dpuo::serve();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "v1_stand_in: %s\n", error.what());
    return 1;
  }
}
