#include "common/ucx/memory_events.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "common/sys/file.hpp"
#include "common/sys/rdma.hpp"

namespace dpuo::ucx {
namespace {

struct Subscriber {
  ucm_event_callback_t callback;
  void* arg;
  decltype(&ucm_unset_event_handler) unset;
};

struct Subscribers {
  std::mutex mutex;
  std::vector<Subscriber> all;
};

Subscribers& subscribers() {
  static auto& instance = *new Subscribers;  // UCX's destructors run after ours
  return instance;
}

// By its file's name, since Python's wheels rename libraries. The private copy's path ends in a
// number. The handle stays open.
void* open_programs_library(std::string_view stem) {
  struct Search {
    std::string_view stem;
    std::string found;
  } search{stem, ""};
  const auto look = [](dl_phdr_info* info, size_t /*size*/, void* data) {
    auto& wanted = *static_cast<Search*>(data);
    const std::string_view path = info->dlpi_name;
    std::string_view name = file_name(path);
    if (!name.starts_with(wanted.stem)) return 0;
    name.remove_prefix(wanted.stem.size());
    if (!name.starts_with(".so") && !name.starts_with('-')) return 0;
    wanted.found = path;
    return 1;
  };
  dl_iterate_phdr(look, &search);
  return search.found.empty() ? nullptr : dlopen(search.found.c_str(), RTLD_LAZY | RTLD_NOLOAD);
}

struct Libucm {
  decltype(&ucm_set_event_handler) set = nullptr;
  decltype(&ucm_unset_event_handler) unset = nullptr;
};

// Both are null unless it will serve. Without RDMA, hooks would only take 20 ms to install.
Libucm programs_libucm() {
  void* library = has_rdma_device() ? open_programs_library("libucm") : nullptr;
  if (library == nullptr) return {};
#define DPUO_FIND(name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))
  const Libucm libucm{DPUO_FIND(ucm_set_event_handler), DPUO_FIND(ucm_unset_event_handler)};
  // Open MPI can tell UCX that it reports munmap() itself, and then not do so.
  const auto test = DPUO_FIND(ucm_test_external_events);
  const bool serves = libucm.set != nullptr && libucm.unset != nullptr && test != nullptr &&
                      test(UCM_EVENT_VM_UNMAPPED) == UCS_OK;
  return serves ? libucm : Libucm{};
}

}  // namespace

bool program_reports_unmapping() {
  return programs_libucm().set != nullptr;
}

bool unmapping_reports_have_ended() {
  static std::atomic<void*> mpi{nullptr};
  if (mpi == nullptr) mpi = open_programs_library("libmpi");
  if (mpi == nullptr) return false;
  static auto* const finalized =
      dlsym(mpi, "ompi_mpi_comm_world") == nullptr
          ? nullptr
          : reinterpret_cast<int (*)(int*)>(dlsym(mpi, "PMPI_Finalized"));
  int has_ended = 0;
  if (finalized != nullptr) finalized(&has_ended);
  return has_ended != 0;
}

ucs_status_t subscribe(int events, int priority, ucm_event_callback_t callback, void* arg) {
  const Libucm libucm = (events & UCM_EVENT_VM_UNMAPPED) != 0 ? programs_libucm() : Libucm{};
  if (libucm.set == nullptr) return UCS_ERR_UNSUPPORTED;
  // Asking for the events of device memory as well would load UCX's CUDA hooks.
  const ucs_status_t status = libucm.set(UCM_EVENT_VM_UNMAPPED, priority, callback, arg);
  if (status != UCS_OK) return status;
  const std::lock_guard lock(subscribers().mutex);
  subscribers().all.push_back({callback, arg, libucm.unset});
  return UCS_OK;
}

void unsubscribe(int /*events*/, ucm_event_callback_t callback, void* arg) {
  const std::lock_guard lock(subscribers().mutex);
  std::erase_if(subscribers().all, [&](const Subscriber& subscriber) {
    if (subscriber.callback != callback || subscriber.arg != arg) return false;
    subscriber.unset(UCM_EVENT_VM_UNMAPPED, callback, arg);
    return true;
  });
}

void forget_registrations(const void* address, size_t bytes) {
  ucm_event_t event{.vm_unmapped = {const_cast<void*>(address), bytes}};
  const std::lock_guard lock(subscribers().mutex);
  for (const Subscriber& subscriber : subscribers().all) {
    subscriber.callback(UCM_EVENT_VM_UNMAPPED, &event, subscriber.arg);
  }
}

}  // namespace dpuo::ucx
