#pragma once

namespace dpuo::mpi {

// From now on, dladdr places a redirected function in the library that it came from. Programs ask
// it where their MPI is, to open that.
void disguise_redirections();

}  // namespace dpuo::mpi
