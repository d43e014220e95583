#pragma once

#include "client/mpi/abi/announcement.hpp"

namespace dpuo::mpi {

// Between these two, what the MPI says on PMI_FD passes through us, and we add our key.
void begin_pmi_relay();
Announcement end_pmi_relay();

}  // namespace dpuo::mpi
