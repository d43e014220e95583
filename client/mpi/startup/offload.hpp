#pragma once

#include "client/mpi/report/report.hpp"

namespace dpuo::mpi {

// Collective. Installs the hooks, which work until MPI_Finalize. `session` is null under advise.
// Throws on all ranks, and has changed nothing, if one cannot start what it needs.
void offload_from_now_on(const Loader& loader, std::unique_ptr<client::Session> session, Job job,
                         MPI_Comm world, const Report::Wishes& wishes);

}  // namespace dpuo::mpi
