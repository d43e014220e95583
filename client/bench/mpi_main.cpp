#include <mpi.h>
#include <sched.h>
#include <unistd.h>

#include <exception>

#include "client/bench/commands.hpp"
#include "client/bench/timing.hpp"
#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "common/sys/last_words.hpp"
#include "common/sys/log.hpp"

namespace {

// So that a progress thread gets a core of its own, as the DPU's daemon has.
void move_other_threads(int cpu) {
  cpu_set_t set{};
  CPU_SET(cpu, &set);
  for (const std::string& name : dpuo::list_folder("/proc/self/task")) {
    const pid_t thread = std::stoi(name);
    if (thread != getpid() && sched_setaffinity(thread, sizeof set, &set) != 0 && errno != ESRCH) {
      dpuo::fail_errno("cannot move a thread to CPU {}", cpu);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  using namespace dpuo::bench;
  const Settings settings = parse_settings(argc, argv);
  MPI_Init(&argc, &argv);
#ifndef NDEBUG
  if (world_rank() == 0) dpuo::tell_user("warning: this is a debug build; its figures mean little");
#endif
  try {
    if (settings.threads_cpu >= 0) move_other_threads(settings.threads_cpu);
    if (settings.command == "overlap") overlap(settings);
    if (settings.command == "series") series(settings);
    if (settings.command == "uneven") uneven(settings);
    if (settings.command == "pending") pending(settings);
    if (settings.command == "fft") fft(settings);
    if (settings.command == "calls") calls(settings);
    if (settings.command == "messages") messages(settings);
  } catch (const std::exception& error) {
    dpuo::tell_last_words(error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
