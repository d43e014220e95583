// The key rides on the exchange that the MPI does anyway, in the PMIx library that the MPI chose.
#include "client/mpi/preload/announce.hpp"

#include <atomic>
#include <cstdio>
#include <cstring>
#include <iterator>

#include "client/mpi/preload/fence.hpp"
#include "client/mpi/preload/libc.hpp"
#include "client/mpi/preload/pmi_relay.hpp"
#include "client/mpi/preload/redirect.hpp"
#include "client/mpi/preload/symbols.hpp"

namespace dpuo::mpi {
namespace {

// Open MPI 4 may bring a PMIx of its own, under other names, beside one that the program has.
constexpr const char* kPmixPrefixes[] = {"", "OPAL_MCA_PMIX3X_"};

std::atomic<pthread_t> starting_thread{};
Announcement in_pmix;
size_t keys_noted = 0;
bool fenced = false;  // without that, a slow rank's key may be yet to come

bool is_starting_mpi() {
  return starting_thread == pthread_self();
}

void note_key(pmix_scope_t scope, const char* key) {
  // The process manager may know those that begin with "pmix" without the rank's help.
  if (scope != PMIX_GLOBAL || key == nullptr || std::strncmp(key, "pmix", 4) == 0) return;
  auto& place = in_pmix.mpi_keys[keys_noted++ % std::size(in_pmix.mpi_keys)];
  std::snprintf(place, sizeof place, "%s", key);
}

void note_fence(const pmix_proc_t* processes, size_t count, bool collects) {
  const bool of_all = processes == nullptr || (count == 1 && processes->rank == PMIX_RANK_WILDCARD);
  if (of_all && in_pmix.pmix_get != nullptr && (collects || !in_pmix.sent_at_once)) fenced = true;
}

// Our stand-ins for the functions of one PMIx library. After MPI_Init they only pass calls on.
template <size_t kPrefix>
class PmixWatch {
 public:
  static void watch(const LoadedObject& library) {
    Redirection changes[] = {{find(library, "PMIx_Init"), reinterpret_cast<void*>(&init)},
                             {find(library, "PMIx_Put"), reinterpret_cast<void*>(&put)},
                             {find(library, "PMIx_Commit"), reinterpret_cast<void*>(&commit)},
                             {find(library, "PMIx_Fence"), reinterpret_cast<void*>(&fence)},
                             {find(library, "PMIx_Fence_nb"), reinterpret_cast<void*>(&fence_nb)}};
    const Symbol* get = find(library, "PMIx_Get");
    if (own.get != nullptr || get == nullptr) return;
    for (const Redirection& change : changes) {
      if (change.symbol == nullptr) return;
    }
    own = {reinterpret_cast<decltype(&init)>(library.address_of(*changes[0].symbol)),
           reinterpret_cast<decltype(&put)>(library.address_of(*changes[1].symbol)),
           reinterpret_cast<decltype(&commit)>(library.address_of(*changes[2].symbol)),
           reinterpret_cast<decltype(&fence)>(library.address_of(*changes[3].symbol)),
           reinterpret_cast<decltype(&fence_nb)>(library.address_of(*changes[4].symbol)),
           library.address_of(*get)};
    redirect(library, changes);  // if it fails, no key goes out
  }

 private:
  static Symbol* find(const LoadedObject& library, const char* name) {
    char full[64];
    std::snprintf(full, sizeof full, "%s%s", kPmixPrefixes[kPrefix], name);
    return library.find(full);
  }

  static pmix_status_t init(pmix_proc_t* self, pmix_info_t* directives, size_t count) {
    const pmix_status_t status = own.init(self, directives, count);
    if (status == PMIX_SUCCESS && is_starting_mpi() && in_pmix.sent_at_once) commit();
    return status;
  }

  static pmix_status_t put(pmix_scope_t scope, const char* key, pmix_value_t* value) {
    if (is_starting_mpi()) note_key(scope, key);
    return own.put(scope, key, value);
  }

  static pmix_status_t commit() {
    pmix_value_t value{};
    value.type = PMIX_BOOL;
    value.data.flag = true;
    if (is_starting_mpi() && in_pmix.pmix_get == nullptr &&
        own.put(PMIX_GLOBAL, kPresenceKey, &value) == PMIX_SUCCESS) {
      in_pmix.pmix_get = own.get;
    }
    return own.commit();
  }

  static pmix_status_t fence(const pmix_proc_t* processes, size_t process_count,
                             const pmix_info_t* directives, size_t count) {
    if (is_starting_mpi()) note_fence(processes, process_count, collects_data(directives, count));
    return own.fence(processes, process_count, directives, count);
  }

  static pmix_status_t fence_nb(const pmix_proc_t* processes, size_t process_count,
                                const pmix_info_t* directives, size_t count,
                                pmix_op_cbfunc_t callback, void* argument) {
    if (!is_starting_mpi()) {
      return own.fence_nb(processes, process_count, directives, count, callback, argument);
    }
    note_fence(processes, process_count, collects_data(directives, count));
    return fence_and_wait(own.fence_nb, processes, process_count, directives, count, callback,
                          argument);
  }

  static inline struct {
    decltype(&PmixWatch::init) init;
    decltype(&PmixWatch::put) put;
    decltype(&PmixWatch::commit) commit;
    decltype(&PmixWatch::fence) fence;
    StartFence* fence_nb;
    void* get;
  } own;
};

}  // namespace

void watch_if_pmix(const LoadedObject& library) {
  if (!is_starting_mpi()) return;
  PmixWatch<0>::watch(library);
  PmixWatch<1>::watch(library);
}

void begin_announcing() {
  // In MPICH's relatives, some ranks never commit. In Open MPI all do, and a peer that asks for
  // their addresses would take an earlier commit for the one that it awaits.
  in_pmix.sent_at_once = find_next("ompi_mpi_comm_world") == nullptr;
  starting_thread = pthread_self();
  any_object([](const dl_phdr_info& info) {
    watch_if_pmix(LoadedObject(info));
    return false;
  });
  begin_pmi_relay();
}

Announcement end_announcing() {
  starting_thread = pthread_t{};
  const Announcement in_pmi = end_pmi_relay();
  return fenced ? in_pmix : in_pmi;
}

}  // namespace dpuo::mpi
