#include "client/mpi/core/errors.hpp"

#include <unistd.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <string_view>

#include "common/sys/last_words.hpp"

namespace dpuo::mpi {
namespace {

constexpr size_t kMaxCodes = 32;  // an MPI cannot take codes back
constexpr std::string_view kPrefix = "dpu-offload: ";

[[noreturn]] void abort_all() {
  PMPI_Abort(MPI_COMM_WORLD, 1);
  _exit(1);
}

MPI_Comm or_world(MPI_Comm comm) {
  return comm == MPI_COMM_NULL ? MPI_COMM_WORLD : comm;
}

bool errors_are_fatal(MPI_Comm comm) {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  if (PMPI_Comm_get_errhandler(comm, &handler) != MPI_SUCCESS) return false;
  bool fatal = handler == MPI_ERRORS_ARE_FATAL;
#if defined(MPICH) && defined(MPI_ERRORS_ABORT)  // in Open MPI it is a symbol that version 4 lacks
  fatal = fatal || handler == MPI_ERRORS_ABORT;
#endif
  PMPI_Errhandler_free(&handler);
  return fatal;
}

}  // namespace

int error_code(const std::string& message) {
  static std::mutex mutex;
  static auto& codes = *new std::map<std::string, int>;
  static int error_class = MPI_SUCCESS;

  const std::lock_guard lock(mutex);
  if (const auto known = codes.find(message); known != codes.end()) return known->second;
  if (codes.size() == kMaxCodes) return MPI_ERR_OTHER;
  tell_last_words(message);  // the error handler, or the program, is likely to abort
  const std::string text = (std::string(kPrefix) + message).substr(0, MPI_MAX_ERROR_STRING - 1);
  int code = MPI_ERR_OTHER;
  if (error_class == MPI_SUCCESS) PMPI_Add_error_class(&error_class);
  if (PMPI_Add_error_code(error_class, &code) != MPI_SUCCESS ||
      PMPI_Add_error_string(code, text.c_str()) != MPI_SUCCESS) {
    code = MPI_ERR_OTHER;
  }
  return codes[message] = code;
}

void end_step_if_fatal(MPI_Comm comm, int code) {
  if (!errors_are_fatal(or_world(comm))) return;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  PMPI_Error_string(code, text, &length);
  if (std::string_view(text).starts_with(kPrefix)) abort_all();  // error_code() has printed it
  end_step(sformat("an offloaded operation failed: {}", text));
}

int raise(MPI_Comm comm, int code) {
  // MPICH would end this rank alone, and srun would let the others wait for it for ever.
  end_step_if_fatal(comm, code);
  PMPI_Comm_call_errhandler(or_world(comm), code);
  return code;
}

void end_step(const std::string& message) {
  tell_last_words(message);
  abort_all();
}

void end_step_with_rank() {
  static const pid_t rank = getpid();
  std::at_quick_exit([] {
    int finalized = 0;
    if (getpid() == rank && PMPI_Finalized(&finalized) == MPI_SUCCESS && finalized == 0)
      abort_all();
  });
}

}  // namespace dpuo::mpi
