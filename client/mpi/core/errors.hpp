#pragma once

#include <string>

#include "client/mpi/core/host.hpp"
#include "common/sys/error.hpp"

namespace dpuo::mpi {

// An error code whose MPI_Error_string is `message`. Prints a message the first time it is seen,
// since an MPI's fatal handler may not.
int error_code(const std::string& message);

// Calls the handler of `comm`, or that of MPI_COMM_WORLD if it is null. Returns `code`.
int raise(MPI_Comm comm, int code);

// Runs a hook's work, and raises an exception from it as an error of `comm`.
int guarded(MPI_Comm comm, const auto& body) {
  int code = MPI_SUCCESS;
  try {
    return body();
  } catch (const Error& error) {
    code = error_code(error.what());
  } catch (const std::bad_alloc&) {
    code = error_code("out of memory");
  }
  return raise(comm, code);
}

// Ends all ranks if that handler is a fatal one.
void end_step_if_fatal(MPI_Comm comm, int code);

// Prints the message and ends all ranks.
[[noreturn]] void end_step(const std::string& message);

// Makes quick_exit, by which the client library ends a rank that cannot go on, end all ranks.
void end_step_with_rank();

}  // namespace dpuo::mpi
