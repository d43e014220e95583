#pragma once

namespace dpuo::mpi {

// Whether the task's variables turn the interposer on.
bool offload_is_on();

// Whether this is the first rank of a user who asked for offload, and did not get it by default.
bool owes_explanation();

// Says why nothing is offloaded, if that is owed, and only once.
__attribute__((format(printf, 1, 2))) void refuse(const char* format, ...);

}  // namespace dpuo::mpi
