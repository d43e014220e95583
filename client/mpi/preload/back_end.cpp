#include "client/mpi/preload/back_end.hpp"

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "client/mpi/preload/editor.hpp"
#include "client/mpi/preload/libc.hpp"
#include "client/mpi/preload/refusal.hpp"
#include "client/mpi/preload/symbols.hpp"

namespace dpuo::mpi {
namespace {

constexpr size_t kMaxVersionBytes = 8192;  // the most that any of the ABIs allows

// Asks the MPI one of the few things that it must answer before MPI_Init.
template <class... Args>
bool ask(const LoadedObject& mpi, const char* function, Args... args) {
  const Symbol* symbol = mpi.find(function);
  return symbol != nullptr &&
         reinterpret_cast<int (*)(Args...)>(mpi.address_of(*symbol))(args...) == 0;
}

bool starts_with(const char* text, const char* start) {
  return std::strncmp(text, start, std::strlen(start)) == 0;
}

// Drafts of it had other constants, and the number 0.
bool has_standard_abi(const LoadedObject& mpi) {
  int major = 0;
  int minor = 0;
  return std::strcmp(mpi.soname(), "libmpi_abi.so.1") == 0 &&
         ask(mpi, "PMPI_Abi_get_version", &major, &minor) && major == 1;
}

// MPICH's relatives each have a version text and a library name of their own, but all must export
// the function behind MPI_DUP_FN. The ABI's number is 12; a build from a source checkout says 0.
bool has_mpich_abi(const LoadedObject& mpi) {
  const char* number = std::strrchr(mpi.soname(), '.');
  return mpi.find("MPIR_Dup_fn") != nullptr && number != nullptr &&
         (std::strcmp(number, ".12") == 0 || std::strcmp(number, ".0") == 0);
}

const char* choose_back_end(const LoadedObject& mpi) {
  char version[kMaxVersionBytes] = "";
  int length = 0;
  // MPI 3 brought this function, and the others that a back end needs.
  const bool has_mpi_3 = ask(mpi, "PMPI_Get_library_version", &version[0], &length);
  if (starts_with(mpi.soname(), "libmpi_abi.")) {
    if (has_standard_abi(mpi)) return "standard.so";
  } else if (has_mpi_3) {
    if (has_mpich_abi(mpi)) return "mpich.so";
    for (const char* known : {"Open MPI v4.", "Open MPI v5.", "Open MPI v6."}) {
      if (starts_with(version, known)) return "openmpi.so";
    }
  }
  version[std::strcspn(version, ",\n")] = '\0';
  refuse("the MPI is not one that we know: %s (%.80s)", mpi.path(),
         version[0] == '\0' ? "older than MPI 3" : version);
  return nullptr;
}

// Open MPI 6 keeps its handles in a second library.
void* find_for(const LoadedObject& mpi, const char* name) {
  if (const Symbol* symbol = mpi.find(name)) return mpi.address_of(*symbol);
  void* address = nullptr;
  any_object([&](const dl_phdr_info& info) {
    const LoadedObject object(info);
    const Symbol* symbol = object.find(name);
    if (symbol != nullptr && starts_with(object.soname(), "libopen_mpi")) {
      address = object.address_of(*symbol);
    }
    return address != nullptr;
  });
  return address;
}

// Such as a library that translates from one ABI to another.
bool is_in_another_mpi(const void* address, const LoadedObject& mpi) {
  return !mpi.holds(address) && any_object([&](const dl_phdr_info& info) {
    const LoadedObject object(info);
    return object.holds(address) && object.find("PMPI_Init") != nullptr;
  });
}

}  // namespace

StartFunction* load_back_end(const LoadedObject& mpi) {
  const char* name = choose_back_end(mpi);
  if (name == nullptr) return nullptr;
  // LD_PRELOAD names a link to this library, and the back ends lie beside the library.
  char path[PATH_MAX + NAME_MAX];
  if (dlopen == nullptr ||
      realpath(file_of(reinterpret_cast<void*>(&load_back_end)), path) == nullptr) {
    refuse("this process cannot load %s", name);
    return nullptr;
  }
  std::snprintf(std::strrchr(path, '/') + 1, NAME_MAX, "%s", name);
  dlopen(mpi.path(), RTLD_LAZY | RTLD_NOLOAD);  // never closed, since the back end is not
  void* handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    refuse("cannot load %s", dlerror());
    return nullptr;
  }
  void* prepare = dlsym(handle, kPrepareSymbol);
  if (prepare == nullptr) {
    refuse("another release was installed after this process had started");
    return nullptr;
  }
  // Again, for a process in which we do not hear of new libraries.
  if (any_object(
          [&](const dl_phdr_info& info) { return !bind_back_end(LoadedObject(info), mpi); })) {
    refuse("the system does not let us bind %s to %s", path, mpi.path());
    return nullptr;
  }
  if (const char* obstacle = reinterpret_cast<PrepareFunction*>(prepare)()) {
    refuse("%s", obstacle);
    return nullptr;
  }
  return reinterpret_cast<StartFunction*>(dlsym(handle, kStartSymbol));
}

bool bind_back_end(const LoadedObject& library, const LoadedObject& mpi) {
  if (library.find(kStartSymbol) == nullptr) return true;
  Editor editor;
  bool complete = true;
  library.for_each_reference([&](const char* name, void** slot) {
    if (!starts_with(name, "PMPI_") && !starts_with(name, "ompi_")) return;
    if (*slot != nullptr && !is_in_another_mpi(*slot, mpi)) return;
    complete &= editor.write(library, slot, reinterpret_cast<uintptr_t>(find_for(mpi, name)));
  });
  return complete;
}

}  // namespace dpuo::mpi
