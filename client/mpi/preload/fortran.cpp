// From Open MPI 5 on, the Fortran bindings of these calls take a pending request for one of their
// own collectives, and write past the end of our generalized one. So they get a null request, and
// the program gets the real one from here.
#include "client/mpi/preload/fortran.hpp"

#include <iterator>
#include <utility>

#include "client/mpi/preload/redirect.hpp"

namespace dpuo::mpi {
namespace {

struct Binding {
  const char* symbol;
  size_t arguments;  // before the request and the error code
};

// Open MPI 6's mpi_f08 has code of its own. Its library may bind the inner names at link time.
// clang-format off
#define DPUO_BINDINGS(name, arguments)           \
  {"ompi_" name "_f", arguments},                \
  {"ompi_" name "_wrapper_f08", arguments},      \
  {"ompi_" name "_wrapper_f08_c", arguments},    \
  {"mpi_" name "_f08ts_", arguments},            \
  {"mpi_" name "_c_f08ts_", arguments}
// clang-format on

constexpr Binding kBindings[] = {
    DPUO_BINDINGS("iallgatherv", 8),
    DPUO_BINDINGS("ialltoallv", 9),
    DPUO_BINDINGS("ialltoallw", 9),
    DPUO_BINDINGS("igatherv", 9),
    DPUO_BINDINGS("iscatterv", 9),
    DPUO_BINDINGS("ireduce_scatter", 6),
    DPUO_BINDINGS("ineighbor_allgatherv", 8),
    DPUO_BINDINGS("ineighbor_alltoallv", 9),
    DPUO_BINDINGS("ineighbor_alltoallw", 9),
};

void* bindings[std::size(kBindings)];

// This model needs nothing of the dynamic linker's.
__attribute__((tls_model("initial-exec"))) thread_local FortranRequest* current = nullptr;

template <size_t>
using Argument = void*;

template <size_t kIndex, size_t... kArguments>
void call_binding(Argument<kArguments>... arguments, int* request, int* error) {
  using Function = void(Argument<kArguments>..., int*, int*);
  FortranRequest slot;
  FortranRequest* outer = std::exchange(current, &slot);
  reinterpret_cast<Function*>(bindings[kIndex])(arguments..., request, error);
  current = outer;
  if (slot.filled) *request = slot.handle;
}

template <size_t kIndex, size_t... kArguments>
void* wrapper(std::index_sequence<kArguments...> /*arguments*/) {
  void (*function)(Argument<kArguments>..., int*, int*) = &call_binding<kIndex, kArguments...>;
  return reinterpret_cast<void*>(function);
}

}  // namespace

bool wrap_fortran_bindings(const LoadedObject& library) {
  const bool of_open_mpi = library.find("ompi_igatherv_f") != nullptr ||
                           library.find("ompi_igatherv_wrapper_f08") != nullptr;
  if (!of_open_mpi) return true;
  Redirection changes[std::size(kBindings)];
  size_t count = 0;
  const auto wrap = [&](size_t index, void* with) {
    Symbol* binding = library.find(kBindings[index].symbol);
    if (binding == nullptr || !library.holds(library.address_of(*binding))) return;
    bindings[index] = library.address_of(*binding);
    changes[count++] = {binding, with};
  };
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    (wrap(kIndex, wrapper<kIndex>(std::make_index_sequence<kBindings[kIndex].arguments>())), ...);
  }
  (std::make_index_sequence<std::size(kBindings)>());
  // Compilers mangle a name in several ways, and the library has an alias for each.
  return redirect_with_aliases(library, {changes, count});
}

FortranRequest* fortran_request() {
  return current;
}

}  // namespace dpuo::mpi
