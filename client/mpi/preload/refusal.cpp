#include "client/mpi/preload/refusal.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "config/job/variables.hpp"

namespace dpuo::mpi {
namespace {

// mpirun's variables come first: its ranks also inherit those of the step that holds them.
bool is_first_rank() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"}) {
    if (const char* rank = std::getenv(name)) return std::strcmp(rank, "0") == 0;
  }
  return true;
}

}  // namespace

bool offload_is_on() {
  const char* options = std::getenv(kOptionsVariable);
  if (options == nullptr || std::strcmp(options, "off") == 0) return false;
  const char* off = std::strstr(options, "mpi=off");
  const char* path = std::strstr(options, "report-file=");
  return off == nullptr || (path != nullptr && path < off);
}

bool owes_explanation() {
  return offload_is_on() && std::getenv(kByDefaultVariable) == nullptr && is_first_rank();
}

void refuse(const char* format, ...) {
  static std::atomic<bool> told{false};
  if (!owes_explanation() || told.exchange(true)) return;
  char reason[1024];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  dprintf(STDERR_FILENO, "dpu-offload: nothing is offloaded: %s.\n", reason);
}

}  // namespace dpuo::mpi
