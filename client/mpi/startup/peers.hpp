#pragma once

#include <memory>
#include <string>

#include "client/mpi/abi/announcement.hpp"

namespace dpuo::mpi {

// What the process manager knows of the ranks of MPI_COMM_WORLD, once MPI_Init has returned.
class Peers {
 public:
  virtual ~Peers() = default;
  // Whether the rank has put kPresenceKey. Every rank that asks gets the same answer.
  virtual bool has_announced(int rank) = 0;
  // After that has failed: whether it has put the key of this other version.
  virtual bool runs_version(int rank, int version) = 0;
  // Empty if it is not known.
  virtual std::string node_of(int rank) = 0;
};

std::unique_ptr<Peers> peers_in_pmix(const Announcement& announcement, int own_rank);
std::unique_ptr<Peers> peers_in_pmi(const Announcement& announcement, int own_rank);

}  // namespace dpuo::mpi
