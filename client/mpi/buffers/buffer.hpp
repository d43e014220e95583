#pragma once

#include <cstddef>
#include <cstdint>

#include "client/mpi/core/host.hpp"
#include "common/operation/traits.hpp"

namespace dpuo::mpi {

// An array of counts or displacements: of int, or of the 64-bit types of the large-count calls.
class Numbers {
 public:
  Numbers() = default;
  template <class Number>
  explicit Numbers(const Number* data) : data_(data), width_(sizeof(Number)) {
    static_assert(sizeof(Number) == sizeof(int) || sizeof(Number) == sizeof(int64_t));
  }

  // Whether the call has such an argument, be it null.
  [[nodiscard]] bool exists() const { return width_ != 0; }
  [[nodiscard]] bool wide() const { return width_ == sizeof(int64_t); }
  [[nodiscard]] const void* data() const { return data_; }
  template <class Number>
  [[nodiscard]] const Number* as() const {
    return static_cast<const Number*>(data_);
  }
  int64_t operator[](int i) const { return wide() ? as<int64_t>()[i] : as<int>()[i]; }

 private:
  const void* data_ = nullptr;
  uint8_t width_ = 0;
};

// The order in which a rank's receive blocks take what one neighbour sends it.
enum class EdgeOrder : uint8_t {
  as_listed,
  crossed,  // on a grid: what is sent one way arrives from the other
  reversed,
};

// One side of a collective, as the program gave it. It points into the call's arguments.
struct Buffer {
  Buffer() = default;
  Buffer(const void* address, MPI_Count each, MPI_Datatype element)
      : base(const_cast<void*>(address)), type(element), count(each) {}
  // Without displacements, each block follows the one before.
  Buffer(const void* address, Numbers each, Numbers where, MPI_Datatype element)
      : base(const_cast<void*>(address)), type(element), counts(each), displacements(where) {}
  // Here displacements are in bytes.
  Buffer(const void* address, Numbers each, Numbers where, const MPI_Datatype* elements)
      : base(const_cast<void*>(address)),
        counts(each),
        displacements(where),
        types(elements),
        has_types(true) {}

  [[nodiscard]] bool lacks_an_array() const {
    return (counts.exists() && counts.data() == nullptr) ||
           (displacements.exists() && displacements.data() == nullptr) ||
           (has_types && types == nullptr);
  }
  [[nodiscard]] int64_t count_of(int block) const {
    return counts.exists() ? counts[block] : count;
  }
  [[nodiscard]] MPI_Datatype type_of(int block) const { return has_types ? types[block] : type; }
  // In bytes, but for counts without displacements.
  [[nodiscard]] int64_t offset_of(int block, int64_t extent) const {
    if (displacements.exists()) return displacements[block] * (has_types ? 1 : extent);
    return shape == Shape::one_for_neighbors ? 0 : block * count * extent;
  }
  [[nodiscard]] int peer_of(int block) const {
    if (peers != nullptr) return peers[block];
    return is_by_rank(shape) ? block : only_peer;
  }

  void* base = nullptr;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Count count = 0;
  Numbers counts;
  Numbers displacements;
  const MPI_Datatype* types = nullptr;
  bool has_types = false;

  // Set by choose_route(). With no blocks, this rank must ignore all the fields above.
  Shape shape = Shape::none;
  bool is_used = false;  // be it through MPI_IN_PLACE
  bool is_read = false;
  bool is_written = false;
  EdgeOrder order = EdgeOrder::as_listed;
  int blocks = 0;
  int only_peer = 0;
  const int* peers = nullptr;
};

}  // namespace dpuo::mpi
