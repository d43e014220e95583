#include "client/mpi/core/host.hpp"

#include "common/sys/error.hpp"

namespace dpuo::mpi {
namespace {

void let_error_return(MPI_Comm* /*comm*/, int* /*error*/, ...) {}  // NOLINT(cert-dcl50-cpp)

}  // namespace

Host host;

void find_host_functions(const Loader& loader) {
#define DPUO_FIND(name, words) \
  host.name = reinterpret_cast<decltype(host.name)>(loader.find("PMPI_" #name));
  DPUO_MPI_3_FUNCTIONS(DPUO_FIND)
  DPUO_MPI_4_FUNCTIONS(DPUO_FIND)
  DPUO_MPI_4_1_FUNCTIONS(DPUO_FIND)
#define DPUO_FIND_EXTENSION(name, words) \
  if (host.name == nullptr) host.name = loader.find("PMPIX_" #name);
  DPUO_MPIX_FUNCTIONS(DPUO_FIND_EXTENSION)
}

void check(int result, const char* function) {
  if (result == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0;
  PMPI_Error_string(result, text, &length);
  fail(Errc::system, "{} failed: {}", function, static_cast<const char*>(text));
}

MPI_Comm duplicate_for_us(MPI_Comm comm) {
  MPI_Comm ours = MPI_COMM_NULL;
  check(PMPI_Comm_dup(comm, &ours), "MPI_Comm_dup");
  // Not MPI_ERRORS_RETURN, which Intel MPI's form of the standard ABI takes for a fatal handler.
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  check(PMPI_Comm_create_errhandler(let_error_return, &handler), "MPI_Comm_create_errhandler");
  check(PMPI_Comm_set_errhandler(ours, handler), "MPI_Comm_set_errhandler");
  PMPI_Errhandler_free(&handler);
  // MPICH 5 returns success once a handler such as that has run.
  if (host.Send(nullptr, -1, MPI_BYTE, MPI_PROC_NULL, 0, ours) == MPI_SUCCESS) {
    check(PMPI_Comm_set_errhandler(ours, MPI_ERRORS_RETURN), "MPI_Comm_set_errhandler");
  }
  return ours;
}

int rank_in(MPI_Comm comm) {
  int rank = 0;
  check(PMPI_Comm_rank(comm, &rank), "MPI_Comm_rank");
  return rank;
}

int size_of(MPI_Comm comm) {
  int size = 0;
  check(PMPI_Comm_size(comm, &size), "MPI_Comm_size");
  return size;
}

int class_of(int error) {
  int error_class = error;
  if (error != MPI_SUCCESS) PMPI_Error_class(error, &error_class);
  return error_class;
}

MPI_Request make_handle() {
  const auto query = [](void* /*state*/, MPI_Status* status) {
    *status = {};
    return MPI_SUCCESS;
  };
  MPI_Request handle = MPI_REQUEST_NULL;
  check(PMPI_Grequest_start(
            query, [](void* /*state*/) { return MPI_SUCCESS; },
            [](void* /*state*/, int /*complete*/) { return MPI_SUCCESS; }, nullptr, &handle),
        "MPI_Grequest_start");
  return handle;
}

void free_handle(MPI_Request handle) {
  PMPI_Grequest_complete(handle);
  host.Request_free(&handle);
}

std::vector<uint64_t> reduce_to_first(const std::vector<uint64_t>& ours, MPI_Op op, MPI_Comm comm) {
  std::vector<uint64_t> all(ours.size());
  check(host.Reduce(ours.data(), all.data(), static_cast<int>(ours.size()), MPI_UINT64_T, op, 0,
                    comm),
        "MPI_Reduce");
  return all;
}

int64_t bytes_in(const MPI_Status& status) {
  int few = 0;
  PMPI_Get_count(&status, MPI_BYTE, &few);
  if (few != MPI_UNDEFINED) return few;
  MPI_Count many = 0;
  PMPI_Get_elements_x(&status, MPI_BYTE, &many);
  return many;
}

void copy_status(const MPI_Status& from, MPI_Status* to) {
  if (to == MPI_STATUS_IGNORE) return;
  const int error = to->MPI_ERROR;
  *to = from;
  to->MPI_ERROR = error;
}

}  // namespace dpuo::mpi
