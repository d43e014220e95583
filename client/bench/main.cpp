// dpu-offload-bench: hands over to the build for the MPI that the process manager speaks to.
#include <unistd.h>

#include "client/bench/settings.hpp"
#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "common/sys/log.hpp"
#include "common/sys/version.hpp"
#include "common/text/text.hpp"

int main(int argc, char** argv) {
  using namespace dpuo;
  const bench::Settings settings = bench::parse_settings(argc, argv);
  std::string mpi = settings.command == "channel" ? "channel" : settings.mpi;
  if (mpi.empty()) mpi = get_variable("PMI_RANK") ? "mpich" : "openmpi";

  const std::string program =
      sformat("{}/../{}/dpu-offload/bench.{}", parent_folder(link_target("/proc/self/exe")),
              library_folder(), mpi);
  execv(program.c_str(), argv);
  tell_user(sformat("cannot run {}: {}. Is that MPI installed?", program, errno_text(errno)));
  return 1;
}
