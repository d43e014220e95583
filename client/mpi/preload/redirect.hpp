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
bool redirect(const LoadedObject& library, std::span<Redirection> changes);

// The same for one function, under every name and version that the library has for it.
bool redirect_with_aliases(const LoadedObject& library, const Symbol& function, void* to);

}  // namespace dpuo::mpi
