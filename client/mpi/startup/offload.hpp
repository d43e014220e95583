#pragma once

#include "client/mpi/runtime.hpp"

namespace dpuo::mpi {

// Installs the hooks, and has MPI_Finalize end them. Keeps `world`. Under advise there is no
// session.
void offload_from_now_on(const Loader& loader, std::unique_ptr<client::Session> session,
                         std::vector<uint32_t> host_of, MPI_Comm world, const Rules& rules,
                         const Report::Wishes& wishes);

}  // namespace dpuo::mpi
