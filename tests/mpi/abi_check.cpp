// Compares client/mpi/abi with a real MPI. Build it with that MPI and a DPUO_ABI_ macro.
#include <mpi.h>

#include <cstdio>
#include <type_traits>

#include "client/mpi/abi/constants.hpp"
#include "client/mpi/abi/signatures.hpp"
#include "client/mpi/abi/types.hpp"

namespace ours = dpuo::mpi::abi;

static_assert(sizeof(MPI_Status) == sizeof(ours::Status));
static_assert(offsetof(MPI_Status, MPI_SOURCE) == offsetof(ours::Status, MPI_SOURCE));
static_assert(offsetof(MPI_Status, MPI_TAG) == offsetof(ours::Status, MPI_TAG));
static_assert(offsetof(MPI_Status, MPI_ERROR) == offsetof(ours::Status, MPI_ERROR));
static_assert(sizeof(MPI_Count) == sizeof(ours::Count) && sizeof(MPI_Aint) == sizeof(intptr_t));

#define CHECK_NUMBER(name, ...) static_assert(name == DPUO_FOR_ABI(__VA_ARGS__));
DPUO_ABI_NUMBERS(CHECK_NUMBER)

// Releases differ in which pointers are const.
template <class... Args>
auto without_const(int (*)(Args...))
    -> int (*)(std::conditional_t<std::is_pointer_v<Args>,
                                  std::remove_const_t<std::remove_pointer_t<Args>>*, Args>...);

#define CHECK_FUNCTION(name, ...)                                     \
  static_assert(std::is_same_v<decltype(without_const(&PMPI_##name)), \
                               decltype(without_const(std::add_pointer_t<int(__VA_ARGS__)>()))>);
DPUO_ABI_MPI_3_FUNCTIONS(CHECK_FUNCTION)
#if MPI_VERSION >= 4
DPUO_ABI_MPI_4_FUNCTIONS(CHECK_FUNCTION)
#endif

#ifndef MPI_ERRORS_ABORT  // before MPI 4
#define MPI_ERRORS_ABORT DPUO_FOR_ABI(&ompi_mpi_errors_abort, 0x54000003, 0)
extern "C" __attribute__((weak)) char ompi_mpi_errors_abort;
#endif

int main() {
  int compared = 0;
  int wrong = 0;
  const auto compare = [&](const char* name, auto real, auto expected) {
    ++compared;
    if ((intptr_t)real == (intptr_t)expected) return;
    std::printf("%s differs\n", name);
    ++wrong;
  };
#define CHECK_HANDLE(Type, name, symbol, mpich, standard)    \
  static_assert(sizeof(Type) == sizeof(ours::Handle<void>)); \
  compare(#name, name, DPUO_FOR_ABI(&symbol, mpich, standard));
#define CHECK_POINTER(Type, name, ...) compare(#name, name, DPUO_FOR_ABI(__VA_ARGS__));
  DPUO_ABI_HANDLES(CHECK_HANDLE)
  DPUO_ABI_POINTERS(CHECK_POINTER)
  std::printf("%d of %d constants differ\n", wrong, compared);
  return wrong;
}
