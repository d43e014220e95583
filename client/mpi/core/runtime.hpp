#pragma once

#include "client/mpi/core/dpu.hpp"
#include "client/mpi/core/host.hpp"
#include "client/mpi/core/stalls.hpp"
#include "client/mpi/core/thread_lock.hpp"
#include "client/policy/counters.hpp"

namespace dpuo::mpi {

using policy::Form;
using policy::Route;
using policy::Rules;
using policy::SendMode;

// What we have learned of the host MPI by asking it.
struct HostFacts {
  bool threaded = false;  // MPI_THREAD_MULTIPLE
  bool takes_device_memory = false;
  bool refuses_aliased_blocks = false;
  int largest_tag = 0;
};

// What the ranks have settled on in MPI_Init.
struct Job {
  Rules rules;
  Profile profile;
  std::vector<uint32_t> host_of;  // by world rank; hosts are numbered from 0
  bool is_measured = false;
};

// What all of a rank's requests share, from MPI_Init to MPI_Finalize.
struct Runtime : Job {
  Runtime(Job job, MPI_Comm own_world, MPI_Comm own_self, const HostFacts& found);

  [[nodiscard]] bool is_on_other_host(uint32_t world_rank) const {
    return host_of[world_rank] != host_of[rank];
  }
  // Otherwise the hooks for messages only measure.
  [[nodiscard]] bool offloads_messages() const { return rules.p2p && !rules.advises; }

  // Lets the host MPI move the program's other traffic, while we wait for the DPU.
  void drive_host();

  MPI_Comm world;  // private duplicates, whose errors return
  MPI_Comm self;
  const HostFacts facts;
  const uint32_t rank;
  const uint32_t hosts;
  Dpu* dpu = nullptr;  // these two are null under advise, and after MPI_Finalize
  Stalls* stalls = nullptr;
  MPI_Request never_done;
  Clock::time_point (*now)() = Clock::now;
  policy::Counters counters;
  // Guards all requests and communicators. No call that waits for another rank is made under it.
  ThreadLock mutex;
};

}  // namespace dpuo::mpi
