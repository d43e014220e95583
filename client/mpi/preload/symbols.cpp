#include "client/mpi/preload/symbols.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdio>
#include <cstring>

#include "client/mpi/preload/gates.hpp"
#include "client/mpi/preload/init.hpp"

namespace dpuo::mpi {
namespace {

struct NthObject {
  int skip;
  char path[PATH_MAX];
};

// Only copies the name: dlopen inside this callback would take the linker's locks out of order.
int copy_nth_path(dl_phdr_info* object, size_t /*size*/, void* data) {
  auto* nth = static_cast<NthObject*>(data);
  if (nth->skip-- > 0) return 0;
  std::snprintf(nth->path, sizeof nth->path, "%s", object->dlpi_name);
  return 1;
}

bool is_ours(const void* address) {
  return std::strcmp(file_of(address), file_of(reinterpret_cast<void*>(&find_next))) == 0;
}

void* find_in_local_scopes(const char* symbol) {
  // The object that had the last symbol nearly always has the next one.
  static std::atomic<void*> last_scope{nullptr};
  if (void* scope = last_scope.load()) {
    if (void* address = dlsym(scope, symbol)) return address;
  }
  NthObject nth{};
  for (int index = 1;; ++index) {  // object 0 is the program, whose scope is the global one
    nth.skip = index;
    if (dl_iterate_phdr(copy_nth_path, &nth) == 0) return nullptr;
    void* scope = dlopen(nth.path, RTLD_LAZY | RTLD_NOLOAD);
    if (scope == nullptr) continue;
    void* address = dlsym(scope, symbol);
    if (address != nullptr && !is_ours(address)) {
      last_scope.store(scope);  // stays open, since callers keep the address
      return address;
    }
    dlclose(scope);
  }
}

}  // namespace

void* find_next(const char* symbol) {
  if (const LoadedObject* mpi = served_mpi()) {
    if (const Symbol* found = mpi->find(symbol)) return behind_gate(mpi->address_of(*found));
  }
  // Another library's would be of another ABI.
  if (std::strncmp(symbol, "PMPI", 4) == 0) return nullptr;
  void* address = dlsym(RTLD_NEXT, symbol);
  if (address == nullptr) address = find_in_local_scopes(symbol);
  dlerror();  // our misses are not the program's
  return address;
}

// For the benchmark, which times the host MPI beside the hooks.
DPUO_EXPORT void* dpuo_find_in_mpi(const char* symbol) {
  return find_next(symbol);
}

const char* file_of(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 && info.dli_fname != nullptr ? info.dli_fname : "";
}

}  // namespace dpuo::mpi
