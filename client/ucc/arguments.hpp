#pragma once

#include "client/ucc/team.hpp"

// From the arguments of ucc_collective_init to an operation. All ranks must choose alike between
// the DPU and UCC, so the choice rests only on what UCC needs to be equal on all of them.
namespace dpuo::ucc {

// Arguments that we make. UCC copies its whole struct, which is longer than ours.
struct OwnArgs {
  CollArgs args{};
  std::array<uint64_t, 32> later_fields{};
};

// What is left to UCC of an alltoallv whose large blocks go to the DPU. Ranks without large blocks
// make their call as it is, which matches this one.
struct SmallBlocks {
  OwnArgs call;
  std::vector<uint64_t> send_counts;
  std::vector<uint64_t> recv_counts;
  std::vector<uint64_t> send_displacements;
  std::vector<uint64_t> recv_displacements;
};

struct Offload {
  client::Description description;
  std::unique_ptr<SmallBlocks> small_blocks;
};

// Nothing for a collective that is never offloaded.
std::optional<Kind> kind_of(const CollArgs& args);

// Nothing if the call stays with UCC.
std::optional<Offload> choose_offload(Kind kind, const CollArgs& args, const Team& team);

// Another thread's progress may be writing it.
inline Status status_of(RequestHead& request) {
  return std::atomic_ref(request.status).load(std::memory_order_acquire);
}

}  // namespace dpuo::ucc
