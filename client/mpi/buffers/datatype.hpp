#pragma once

#include <unordered_map>

#include "client/memory/own_block.hpp"
#include "client/mpi/buffers/type_map.hpp"
#include "client/mpi/core/host.hpp"

namespace dpuo::mpi {

using client::address_at;

// A committed datatype of our own: any number of elements in a row.
class OwnedType {
 public:
  OwnedType(int64_t count, MPI_Datatype element);
  OwnedType(const OwnedType&) = delete;
  OwnedType& operator=(const OwnedType&) = delete;
  ~OwnedType() { host.Type_free(&type_); }

  [[nodiscard]] MPI_Datatype get() const { return type_; }

 private:
  MPI_Datatype type_ = MPI_DATATYPE_NULL;
};

// Any count of a type, as the arguments of a call that takes an int.
struct Elements {
  Elements(int64_t many, MPI_Datatype element);

  std::optional<OwnedType> whole;
  int count;
  MPI_Datatype type;
};

// What we know of one of the program's datatypes. All sizes are in bytes, for one element.
class Datatype : public std::enable_shared_from_this<Datatype> {
 public:
  explicit Datatype(MPI_Datatype type);

  // Keeps it beyond the program's MPI_Type_free.
  [[nodiscard]] std::shared_ptr<const Datatype> keep() const { return shared_from_this(); }
  // Until the program frees it, unless it is kept.
  [[nodiscard]] MPI_Datatype handle() const { return copy_ ? copy_->get() : type_; }
  // Worked out on first use, which is when the DPU needs it.
  [[nodiscard]] const TypeMap::Ptr& map() const;
  // Whether that would take megabytes.
  [[nodiscard]] bool is_intricate() const;

  int64_t size = 0;
  int64_t extent = 0;
  int64_t first_byte = 0;  // the true lower bound
  int64_t span = 0;        // the true extent

 private:
  friend class Datatypes;

  MPI_Datatype type_;
  std::optional<OwnedType> copy_;
  mutable TypeMap::Ptr map_;
  mutable std::optional<bool> is_intricate_;
};

// Under the runtime's lock, as its datatypes are.
class Datatypes {
 public:
  // `self` is a communicator of this rank alone, whose errors return.
  explicit Datatypes(MPI_Comm self) : self_(self) {}

  // Null for a type that the host MPI refuses to send, such as one that is not committed.
  const Datatype* find(MPI_Datatype type);
  // Call it before the program frees a type.
  void forget(MPI_Datatype type);
  // And this afterwards, since its attributes' callbacks may have used it meanwhile.
  void forget_again(MPI_Datatype type);

 private:
  MPI_Comm self_;
  std::unordered_map<MPI_Datatype, std::shared_ptr<Datatype>> known_;
};

}  // namespace dpuo::mpi
