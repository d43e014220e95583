// Picks the program's MPI among its libraries, and starts the back end inside MPI_Init.
#include "client/mpi/preload/init.hpp"

#include <atomic>
#include <cstring>

#include "client/mpi/abi/loader.hpp"
#include "client/mpi/preload/announce.hpp"
#include "client/mpi/preload/back_end.hpp"
#include "client/mpi/preload/disguise.hpp"
#include "client/mpi/preload/fortran.hpp"
#include "client/mpi/preload/gates.hpp"
#include "client/mpi/preload/linked_in.hpp"
#include "client/mpi/preload/redirect.hpp"
#include "client/mpi/preload/refusal.hpp"
#include "client/mpi/preload/symbols.hpp"
#include "client/ucc/preload.hpp"

namespace dpuo::mpi {
namespace {

LoadedObject mpi;
bool sees_every_call = true;
bool has_back_end = false;
std::atomic<bool> init_was_called{false};

// The library's own code for a function that we wrap with `kWrapper`.
template <auto kWrapper>
decltype(kWrapper) wrapped = nullptr;

// Functions of one library that are to lead to our wrappers.
class Wrapping {
 public:
  explicit Wrapping(const LoadedObject& library) : library_(library) {}

  template <auto kWrapper>
  void add(std::initializer_list<const char*> names) {
    const size_t first = count_;
    for (const char* name : names) {
      if (Symbol* symbol = library_.find(name))
        changes_[count_++] = {symbol, reinterpret_cast<void*>(kWrapper)};
    }
    if (count_ == first) return;
    wrapped<kWrapper> =
        reinterpret_cast<decltype(kWrapper)>(library_.address_of(*changes_[first].symbol));
  }
  bool apply() { return count_ == 0 || redirect(library_, {changes_, count_}); }

 private:
  const LoadedObject& library_;
  Redirection changes_[6];
  size_t count_ = 0;
};

int start_with_offload(const auto& start_mpi) {
  if (init_was_called.exchange(true) || !offload_is_on()) return start_mpi();
  if (!sees_every_call) {
    refuse("the system does not let us redirect the calls to %s", mpi.path());
    return start_mpi();
  }
  // First, so that a rank that cannot offload does not announce itself.
  StartFunction* start_back_end = load_back_end(mpi);
  if (start_back_end == nullptr) return start_mpi();
  has_back_end = true;
  begin_announcing();
  const int result = start_mpi();
  const Loader loader{find_next, install_hook, fortran_request, end_announcing()};
  if (result == 0) start_back_end(&loader);
  return result;
}

int init(int* argc, char*** argv) {
  return start_with_offload([=] { return wrapped<init>(argc, argv); });
}

int init_thread(int* argc, char*** argv, int required, int* provided) {
  return start_with_offload([=] { return wrapped<init_thread>(argc, argv, required, provided); });
}

int finalize_session(void* session) {
  if (!init_was_called) refuse("the program uses MPI sessions, and has not called MPI_Init");
  return wrapped<finalize_session>(session);
}

// The MPI_Init of any other library. A profiler's leads on to the MPI's; a serial stub's does not.
int explain_unless_passed_on(int result) {
  if (!init_was_called) refuse("the MPI is not one that we know: its library is not named libmpi");
  return result;
}

int other_init(int* argc, char*** argv) {
  return explain_unless_passed_on(wrapped<other_init>(argc, argv));
}

int other_init_thread(int* argc, char*** argv, int required, int* provided) {
  return explain_unless_passed_on(wrapped<other_init_thread>(argc, argv, required, provided));
}

// Whether a library that is still loaded has `name` lead to `wrapper`.
bool is_in_use(const char* name, int (*wrapper)(int*, char***)) {
  return any_object([&](const dl_phdr_info& info) {
    const LoadedObject object(info);
    const Symbol* symbol = object.find(name);
    return symbol != nullptr && object.address_of(*symbol) == reinterpret_cast<void*>(wrapper);
  });
}

// The name rules out a library with an MPI linked into it, whose calls we would not all see.
bool is_mpi(const LoadedObject& library) {
  for (const char* start : {"libmpi.", "libmpi_", "libmpi-", "libmpich"}) {
    if (std::strncmp(library.soname(), start, std::strlen(start)) == 0) {
      return library.find("PMPI_Init") != nullptr;
    }
  }
  return false;
}

void take_over(const LoadedObject& library) {
  mpi = library;
  disguise_redirections();
  sees_every_call &= put_gates_before(mpi);
  Wrapping wrapping(mpi);
  wrapping.add<init>({"PMPI_Init", "MPI_Init"});
  wrapping.add<init_thread>({"PMPI_Init_thread", "MPI_Init_thread"});
  wrapping.add<finalize_session>({"PMPI_Session_finalize", "MPI_Session_finalize"});
  sees_every_call &= wrapping.apply();
}

}  // namespace

void look_at(const LoadedObject& library) {
  sees_every_call &= wrap_fortran_bindings(library);
  bind_back_end(library, mpi);  // before its constructors run
  watch_if_pmix(library);
  ucc::watch_if_ucc(library);
  if (init_was_called || library.find("MPI_Init") == nullptr) return;
  if (is_in_use("PMPI_Init", init)) return;
  if (is_mpi(library)) {
    take_over(library);
  } else if (owes_explanation() && !is_in_use("MPI_Init", other_init)) {
    Wrapping wrapping(library);
    wrapping.add<other_init>({"MPI_Init"});
    wrapping.add<other_init_thread>({"MPI_Init_thread"});
    wrapping.apply();
  }
}

void look_at_program() {
  if (owes_explanation() && mpi.base() == 0 && has_mpi_linked_in()) {
    refuse("the MPI is linked into the program; link to its shared library");
  }
}

const LoadedObject* served_mpi() {
  return has_back_end ? &mpi : nullptr;
}

}  // namespace dpuo::mpi
