// Hooks that give each new communicator its tag.
#include <algorithm>
#include <tuple>

#include "client/mpi/hooks/hooks.hpp"
#include "client/mpi/policy/communicator.hpp"
#include "client/mpi/requests/errors.hpp"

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
    if (made != MPI_COMM_NULL) adopt(made);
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
#define DPUO_CONSTRUCTOR(name, hook) \
  install(loader, #name, host.name, static_cast<decltype(Host::name)>(hook<&Host::name>))
  DPUO_CONSTRUCTOR(Comm_create, inherit);
  DPUO_CONSTRUCTOR(Comm_split, inherit);
  DPUO_CONSTRUCTOR(Comm_split_type, inherit);
  DPUO_CONSTRUCTOR(Cart_create, inherit);
  DPUO_CONSTRUCTOR(Cart_sub, inherit);
  DPUO_CONSTRUCTOR(Graph_create, inherit);
  DPUO_CONSTRUCTOR(Dist_graph_create, inherit);
  DPUO_CONSTRUCTOR(Dist_graph_create_adjacent, inherit);
  DPUO_CONSTRUCTOR(Comm_create_group, agree);
  DPUO_CONSTRUCTOR(Intercomm_merge, agree);
}

}  // namespace dpuo::mpi
