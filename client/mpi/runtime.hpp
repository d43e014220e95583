#pragma once

#include "client/mpi/buffers/datatype.hpp"
#include "client/mpi/policy/landings.hpp"
#include "client/mpi/policy/route.hpp"
#include "client/mpi/recovery/recovery.hpp"
#include "client/mpi/recovery/stalls.hpp"
#include "client/mpi/report/report.hpp"
#include "client/mpi/requests/requests.hpp"
#include "client/session/session.hpp"

namespace dpuo::mpi {

// What we have learned of the host MPI by asking it.
struct HostFacts {
  bool threaded = false;  // MPI_THREAD_MULTIPLE
  bool takes_device_memory = false;
  bool cancels_sends = false;
  bool hangs_on_failed_request = false;  // in MPI_Waitall, if it has failed before the call
  bool refuses_aliased_blocks = false;
  int largest_tag = 0;
};

// Offload in one rank, from MPI_Init to MPI_Finalize. The hooks find it, and hand it to the rest.
struct Runtime {
  Runtime(std::unique_ptr<client::Session> started, std::vector<uint32_t> host_by_rank,
          MPI_Comm own_world, MPI_Comm own_self, const Rules& agreed, Report::Wishes wishes,
          const HostFacts& found);

  [[nodiscard]] bool is_on_other_host(uint32_t world_rank) const {
    return host_of[world_rank] != host_of[rank];
  }
  // Otherwise the hooks for messages only measure.
  [[nodiscard]] bool offloads_messages() const { return rules.p2p && !rules.advises; }

  // Whether a buffer may be device memory that the host MPI cannot take.
  [[nodiscard]] bool may_need_mirror() const;
  // For a send or an early half. The daemon's other places are for what has no other way.
  [[nodiscard]] bool has_room_for_message() const {
    return session->pending_operations() < kMaxPendingPerRank / 4;
  }

  std::unique_ptr<client::Session> session;  // null under advise, and after MPI_Finalize
  MPI_Comm world;                            // private duplicates, whose errors return
  MPI_Comm self;
  const Rules rules;  // equal on all ranks
  const HostFacts facts;
  const uint32_t rank;
  const std::vector<uint32_t> host_of;  // by world rank; hosts are numbered from 0
  const uint32_t hosts;
  Datatypes datatypes;
  Landings landings;
  Requests requests;
  Report report;
  std::optional<Recovery> recovery;  // these two come with the session
  std::optional<Stalls> stalls;
  std::atomic<uint64_t> bufferable_bytes = 0;  // see Sender
  std::atomic<uint64_t> uncounted_sends = 0;
};

}  // namespace dpuo::mpi
