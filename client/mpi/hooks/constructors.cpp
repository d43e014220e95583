// Hooks that give each new communicator its tag, and follow its hints and its end.
#include <algorithm>
#include <string_view>
#include <tuple>

#include "client/mpi/collectives/edge_order.hpp"
#include "client/mpi/hooks/hooks.hpp"

namespace dpuo::mpi {
namespace {

// Runs the host's constructor, whose last argument is its result, and then `adopt` on that.
template <auto kHost, class Adopt, class... Args>
int construct(Adopt adopt, MPI_Comm parent, Args... args) {
  const Communicator::NoDuplicate guard(parent);
  const int result = (host.*kHost)(parent, args...);
  if (result != MPI_SUCCESS) return result;
  MPI_Comm made = *std::get<sizeof...(Args) - 1>(std::tie(args...));
  try {
    if (made == MPI_COMM_NULL) return MPI_SUCCESS;
    adopt(made);
    Communicator* known = active->dpu != nullptr ? Communicator::find(made) : nullptr;
    if (known != nullptr && known->neighbors().repeats_a_source) learn_edge_orders(active->self);
  } catch (const std::exception& error) {
    return raise(parent, error_code(error.what()));
  }
  return MPI_SUCCESS;
}

// For constructors that all members of the parent call.
template <auto kHost, class... Args>
int inherit(MPI_Comm parent, Args... args) {
  Communicator* known = Communicator::find(parent);
  if (known == nullptr) return (host.*kHost)(parent, args...);
  const uint64_t tag = known->next_child_tag();
  return construct<kHost>([tag](MPI_Comm made) { Communicator::adopt(*active, made, tag); }, parent,
                          args...);
}

// With these the host MPI may reorder a channel's messages, or count on a receive's whole length.
bool forbids_markers(MPI_Info info) {
  for (const char* key : {"mpi_assert_allow_overtaking", "mpi_assert_exact_length"}) {
    char value[16] = "";
    int found = 0;
    if (info != MPI_INFO_NULL) PMPI_Info_get(info, key, sizeof value - 1, value, &found);
    if (found != 0 && std::string_view(value) != "false") return true;
  }
  return false;
}

// Collective. Members may give different hints, and one's is enough to keep all messages on the
// host. It comes before the hints apply, since Open MPI loses a message that crosses that moment.
bool any_member_forbids_markers(MPI_Comm comm, MPI_Info info) {
  const Communicator* known = Communicator::find(comm);
  if (known == nullptr || !active->offloads_messages()) return false;
  int forbidden = forbids_markers(info) ? 1 : 0;
  host.Allreduce(MPI_IN_PLACE, &forbidden, 1, MPI_INT, MPI_MAX, comm);
  return forbidden != 0;
}

// For the same with hints, which are the argument at `kInfo` after the parent.
template <auto kHost, size_t kInfo, class... Args>
int inherit_with_hints(MPI_Comm parent, Args... args) {
  const std::tuple all(args...);
  const bool forbidden = any_member_forbids_markers(parent, std::get<kInfo>(all));
  const int result = inherit<kHost>(parent, args...);
  if (result != MPI_SUCCESS || !forbidden) return result;
  if (Communicator* made = Communicator::find(*std::get<sizeof...(Args) - 1>(all))) {
    made->has_notes = made->offloads_sends = false;
  }
  return result;
}

// Notes go on, since markers may be under way.
int set_info(MPI_Comm comm, MPI_Info info) {
  if (any_member_forbids_markers(comm, info)) {
    const std::lock_guard lock(active->mutex);
    Communicator::find(comm)->offloads_sends = false;
  }
  return host.Comm_set_info(comm, info);
}

// Its members cannot compare their hints without waiting, so it is left unknown.
int start_duplicate_with_hints(MPI_Comm parent, MPI_Info info, MPI_Comm* made,
                               MPI_Request* request) {
  const Communicator::NoDuplicate guard(parent);
  return call_host<&Host::Comm_idup_with_info>(parent, info, made, request);
}

template <auto kHost>
int free_communicator(MPI_Comm* comm) {
  if (comm == nullptr) return (host.*kHost)(comm);
  const Communicator::Freeing guard(*comm);
  return (host.*kHost)(comm);
}

void agree_on_tag(MPI_Comm made) {
  // Processes of another world may not have us. If there are any, every member sees some.
  const std::vector<int> members = world_ranks(made);
  if (std::find(members.begin(), members.end(), MPI_UNDEFINED) != members.end()) return;
  static std::atomic<uint64_t> serial{0};
  uint64_t tag = derive_tag(members[0] + 1, ++serial);
  check(host.Bcast(&tag, 1, MPI_UINT64_T, 0, made), "MPI_Bcast");
  Communicator::adopt(*active, made, tag);
}

// For constructors with no common parent. They block, so the members may exchange a message.
template <auto kHost, class... Args>
int agree(MPI_Comm parent, Args... args) {
  if (active == nullptr) return (host.*kHost)(parent, args...);
  return construct<kHost>(agree_on_tag, parent, args...);
}

}  // namespace

void install_constructors(const Loader& loader) {
// The hook takes its arguments from the function's type.
#define DPUO_CONSTRUCTOR(name, hook, ...) \
  install(loader, #name, host.name,       \
          static_cast<decltype(Host::name)>(hook<&Host::name __VA_OPT__(, ) __VA_ARGS__>))
  DPUO_CONSTRUCTOR(Comm_create, inherit);
  DPUO_CONSTRUCTOR(Comm_split, inherit);
  DPUO_CONSTRUCTOR(Comm_split_type, inherit_with_hints, 2);
  DPUO_CONSTRUCTOR(Cart_create, inherit);
  DPUO_CONSTRUCTOR(Cart_sub, inherit);
  DPUO_CONSTRUCTOR(Graph_create, inherit);
  DPUO_CONSTRUCTOR(Dist_graph_create, inherit_with_hints, 5);
  DPUO_CONSTRUCTOR(Dist_graph_create_adjacent, inherit_with_hints, 6);
  DPUO_CONSTRUCTOR(Comm_create_group, agree);
  DPUO_CONSTRUCTOR(Intercomm_merge, agree);
  DPUO_CONSTRUCTOR(Comm_dup_with_info, inherit_with_hints, 0);
  DPUO_CONSTRUCTOR(Comm_free, free_communicator);
  DPUO_CONSTRUCTOR(Comm_disconnect, free_communicator);
  install(loader, "Comm_set_info", host.Comm_set_info, set_info);
  install(loader, "Comm_idup_with_info", host.Comm_idup_with_info, start_duplicate_with_hints);
}

}  // namespace dpuo::mpi
