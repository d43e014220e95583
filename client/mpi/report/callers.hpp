#pragma once

#include <optional>
#include <unordered_map>

#include "client/mpi/report/measurements.hpp"

namespace dpuo::mpi {

// The path of the library that holds this code.
std::string own_library();

// Finds where the program has called the MPI, past our own code and the MPI's language bindings.
class Callers {
 public:
  // Walks this thread's stack, which takes some microseconds. Returns 0 if it finds no caller, or
  // knows too many already.
  uintptr_t find();
  // For what find() has returned.
  [[nodiscard]] CodeAddress address_of(uintptr_t caller) const;

 private:
  bool is_the_programs(uintptr_t instruction);

  std::string own_library_ = own_library();
  std::unordered_map<uintptr_t, std::optional<CodeAddress>> known_;  // nothing: not the program's
};

}  // namespace dpuo::mpi
