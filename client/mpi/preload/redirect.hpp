#pragma once

#include <span>

#include "client/mpi/preload/loaded_object.hpp"

namespace dpuo::mpi {

struct Redirection {
  Symbol* symbol;
  void* to;
};

// Makes it as if `library` had defined these symbols at other addresses: for the references that
// the linker has bound, for those that it binds later, and for dlsym with any handle. Which library
// wins a name stays as it is. Sorts `changes`. Returns false if some memory could not be written.
// It reads every reference of every library, so give it many changes at once.
bool redirect(const LoadedObject& library, std::span<Redirection> changes);

// The same under every name and version that the library has for these functions. Call it under the
// linker's lock.
bool redirect_with_aliases(const LoadedObject& library, std::span<const Redirection> functions);

}  // namespace dpuo::mpi
