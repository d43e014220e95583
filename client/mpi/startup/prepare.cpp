// What a back end does before the MPI starts.
#include <unwind.h>

#include <cstdio>
#include <exception>

#include "common/ucx/locate.hpp"
#include "common/ucx/private_library.hpp"
#include "config/job/rank_setup.hpp"

namespace dpuo::mpi {

extern "C" __attribute__((visibility("default"))) const char* dpuo_mpi_prepare_v3() {
  // An error handler of the program may throw through a hook. Our own copy of the unwinder then
  // takes part, and it sets up its tables only when it starts a walk itself.
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr);
  try {
    const std::optional<Options> options = rank_options();
    if (options && options->advise) return nullptr;  // which needs no UCX
    ucx::PrivateLibrary::check_room_for(ucx::locate_libucp());
    return nullptr;
  } catch (const std::exception& error) {
    static char obstacle[512];
    std::snprintf(obstacle, sizeof obstacle, "%s", error.what());
    return obstacle;
  }
}

}  // namespace dpuo::mpi
