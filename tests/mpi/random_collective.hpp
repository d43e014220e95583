#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/mpi/random.hpp"
#include "tests/mpi/support.hpp"

namespace dpuo::test {

// One collective with random arguments. All members give the same seed; each draws its own
// datatypes and displacements.
class RandomCollective {
 public:
  enum class Types : uint8_t { any, predefined };

  RandomCollective(uint64_t seed, MPI_Comm comm, Types types = Types::any);

  // Null means the blocking form. Frees the datatypes at once.
  void start(MPI_Request* request);

  // The same as a persistent request, which is not started.
  void prepare(MPI_Request* request);
  [[nodiscard]] bool can_restart() const;
  // Changes the inputs, before a start.
  void refill();
  void free_types();

  // Whether the DPU has work in it for this rank.
  [[nodiscard]] bool reaches(size_t min_size) const;
  // Its arguments, and a digest of both buffers with their gaps.
  [[nodiscard]] std::string describe() const;

 private:
  struct Side {
    std::vector<char> memory;
    std::vector<char> first_contents;
    void* base = nullptr;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    bool derived = false;
    Ints counts;
    Ints displacements;
    Ints byte_displacements;
    std::vector<MPI_Datatype> types;
  };

  template <class Call>
  void make_call(const Call& call);
  int draw_units();
  void lay_out(Side& side, const Ints& units, bool uneven);
  void prepare_transfer();
  void prepare_reduction();

  Random shared_;
  Random own_;
  MPI_Comm comm_;
  Types types_;
  int rank_;
  int size_;
  int kind_;
  int root_;
  bool in_place_;
  MPI_Op op_ = MPI_OP_NULL;
  Side send_;
  Side recv_;
  size_t block_bytes_ = 0;
  size_t result_bytes_ = 0;        // of a reduction
  size_t largest_for_others_ = 0;  // in the kinds where only a pair knows its size
};

}  // namespace dpuo::test
