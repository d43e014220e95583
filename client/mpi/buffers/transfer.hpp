#pragma once

#include <span>

#include "client/mpi/buffers/mirror.hpp"
#include "client/mpi/policy/envelopes.hpp"

namespace dpuo::mpi {

class Communicator;

// A send or a receive, as the program gave it.
struct Transfer {
  Transfer(Communicator& on, const void* address, int64_t elements, MPI_Datatype element,
           Envelope to_or_from);

  // Lets it outlive the call, whatever the program frees.
  void keep();

  // The first elements, as many as hold `length` bytes.
  [[nodiscard]] Region region(uint64_t length) const;
  // For a type without gaps.
  [[nodiscard]] std::span<char> run() const {
    return {address_at(buffer, type->first_byte), bytes};
  }
  [[nodiscard]] std::optional<cuda::Allocation> device_allocation() const;
  // Whether it is device memory that the host MPI cannot take.
  [[nodiscard]] bool needs_mirror() const;

  // The first `length` bytes as they travel, whatever the datatype and the kind of memory.
  void read(char* to, uint64_t length) const;
  void write(const char* from, uint64_t length) const;

  Communicator* comm;
  void* buffer;
  int64_t count;
  const Datatype* type;  // null for arguments that the host MPI should refuse
  uint64_t bytes = 0;
  Envelope envelope;

 private:
  std::shared_ptr<Communicator> kept_comm_;
  std::shared_ptr<const Datatype> kept_type_;
};

}  // namespace dpuo::mpi
