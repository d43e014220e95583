// The UCC front end's part of the preloaded library, which may use nothing but libc.
#include "client/ucc/preload.hpp"

#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "client/mpi/preload/disguise.hpp"
#include "client/mpi/preload/init.hpp"
#include "client/mpi/preload/redirect.hpp"
#include "client/mpi/preload/symbols.hpp"
#include "client/ucc/loader.hpp"
#include "config/job/variables.hpp"

namespace dpuo::ucc {
namespace {

Functions ucc_code;
Functions ucc_gates;
void (*get_version)(unsigned*, unsigned*, unsigned*) = nullptr;
bool sees_all_of_ucc = false;

template <auto kMember, class... Args>
Status through_gate(Args... args) {
  return (ucc_gates.*kMember)(args...);
}

// Null if it cannot be had, which `obstacle` then explains.
CreateFunction* load_front_end(const char*& obstacle) {
  obstacle = "the system does not let us redirect the calls to UCC";
  if (!sees_all_of_ucc) return nullptr;
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  if (get_version != nullptr) get_version(&major, &minor, &patch);
  obstacle = "this is not a release 1 of UCC from 1.1 on";
  if (major != 1 || minor < 1) return nullptr;

  char path[PATH_MAX + NAME_MAX];
  obstacle = "this process cannot load ucc.so";
  if (dlopen == nullptr || realpath(mpi::file_of(&ucc_gates), path) == nullptr) return nullptr;
  std::snprintf(std::strrchr(path, '/') + 1, NAME_MAX, "ucc.so");
  void* handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void* function = handle == nullptr ? nullptr : dlsym(handle, kCreateSymbol);
  if (function == nullptr) obstacle = dlerror();
  return reinterpret_cast<CreateFunction*>(function);
}

Status create_context(void* library, const ContextParams* params, void* config, void** context) {
  const char* path = mpi::file_of(__builtin_return_address(0));
  const char* slash = std::strrchr(path, '/');
  const char* caller = slash != nullptr ? slash + 1 : path;
  const bool for_open_mpi = std::strstr(caller, "mca_coll_ucc") == caller ||
                            std::strstr(caller, "libmpi.so.4") == caller ||
                            std::strstr(caller, "libopen_mpi") == caller;
  // What an MPI hands to UCC, the MPI interposer has already chosen to leave on the host.
  if (mpi::served_mpi() != nullptr && (for_open_mpi || std::strstr(caller, "libmpi") == caller)) {
    return ucc_code.context_create(library, params, config, context);
  }
  const char* obstacle = nullptr;
  if (CreateFunction* create = load_front_end(obstacle)) {
    const Loader loader{&ucc_code, &ucc_gates, for_open_mpi};
    return create(&loader, library, params, config, context);
  }
  if (params != nullptr && (params->mask & ContextParams::kHasOob) != 0 && params->oob.rank == 0) {
    dprintf(STDERR_FILENO, "dpu-offload: nothing of UCC is offloaded: %s.\n", obstacle);
  }
  return ucc_code.context_create(library, params, config, context);
}

}  // namespace

void watch_if_ucc(const mpi::LoadedObject& library) {
  if (std::strcmp(library.soname(), "libucc.so.1") != 0) return;
  const char* options = std::getenv(kOptionsVariable);
  if (options == nullptr || std::strstr(options, "ucc=on") == nullptr) return;
  // A second copy of UCC is left alone while the first is loaded.
  const auto has_first = [](const dl_phdr_info& info) {
    const mpi::LoadedObject object(info);
    const mpi::Symbol* symbol = object.find("ucc_context_create");
    return symbol != nullptr &&
           object.address_of(*symbol) == reinterpret_cast<void*>(create_context);
  };
  if (mpi::any_object(has_first)) return;

  mpi::Redirection changes[sizeof(Functions) / sizeof(void*)];
  size_t count = 0;
#define DPUO_UCC_GATE(name, ...)                                                           \
  changes[count] = {library.find("ucc_" #name),                                            \
                    reinterpret_cast<void*>(through_gate<&Functions::name, __VA_ARGS__>)}; \
  if (changes[count].symbol == nullptr) return;                                            \
  ucc_gates.name = ucc_code.name =                                                         \
      reinterpret_cast<decltype(ucc_code.name)>(library.address_of(*changes[count++].symbol));
  DPUO_UCC_FUNCTIONS(DPUO_UCC_GATE)
  changes[0].to = reinterpret_cast<void*>(create_context);  // it must see who calls it

  if (const mpi::Symbol* symbol = library.find("ucc_get_version")) {
    get_version = reinterpret_cast<decltype(get_version)>(library.address_of(*symbol));
  }
  mpi::disguise_redirections();
  sees_all_of_ucc = mpi::redirect(library, changes);
}

}  // namespace dpuo::ucc
