#pragma once

#include <string>

#include "tests/mpi/random.hpp"
#include "tests/mpi/support.hpp"

namespace dpuo::test {

// What both ends of a message agree on: any predefined type, or a struct of several.
class Element {
 public:
  explicit Element(uint64_t seed);
  Element(const Element&) = delete;
  Element& operator=(const Element&) = delete;
  ~Element();

  MPI_Datatype type = MPI_DATATYPE_NULL;
  int bytes = 0;
  std::string name;
  bool has_bool = false;
  bool has_long_double = false;
  // Open MPI 4.1 and MPICH 4.0, the references, fail to unpack a long double complex among gaps.
  bool needs_no_gaps = false;

 private:
  MPI_Datatype draw_predefined(Random& random);

  bool is_struct_ = false;
};

// Room for a number of elements, filled with noise, under random derived types that never overlap.
class RandomBuffer {
 public:
  RandomBuffer(const Element& element, int elements, uint64_t seed);

  [[nodiscard]] void* base() { return memory_.data() + offset_; }
  // May be called as soon as the buffer has been posted.
  void free_type();
  // Its constructors, and a digest of it with its gaps.
  [[nodiscard]] std::string describe() const;

  int count = 0;
  MPI_Datatype type = MPI_DATATYPE_NULL;

 private:
  void wrap(int copies, int how, Random& random);
  void replace_type(MPI_Datatype made, const char* constructor);

  std::vector<char> memory_;
  MPI_Aint offset_ = 0;
  std::string name_;
  bool has_long_double_;
  bool owns_type_ = false;
};

}  // namespace dpuo::test
