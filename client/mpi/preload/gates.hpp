#pragma once

#include "client/mpi/preload/loaded_object.hpp"

// Each function in functions.hpp has a gate: one jump, to the MPI's code or to a hook.
namespace dpuo::mpi {

// Leads all names that `mpi` has for these functions to their gates, and the gates to its code.
// Returns false if some calls may still go round them.
bool put_gates_before(const LoadedObject& mpi);

// See Loader::install.
void install_hook(const char* name, void* hook);

// The MPI's code if `address` is a gate, else `address`.
void* behind_gate(void* address);

}  // namespace dpuo::mpi
