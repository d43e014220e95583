#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

#include "client/memory/own_block.hpp"
#include "client/mpi/buffers/runs.hpp"
#include "client/mpi/host.hpp"
#include "client/mpi/thread_lock.hpp"

namespace dpuo::mpi {

using client::address_at;

// A committed datatype of our own.
class OwnedType {
 public:
  // Any number of elements in a row.
  OwnedType(int64_t count, MPI_Datatype element);
  // One element of each type, the second at `offset` bytes.
  OwnedType(MPI_Datatype first, MPI_Datatype second, MPI_Aint offset);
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
  // `self` is a communicator of this rank alone, whose errors return.
  Datatype(MPI_Datatype type, MPI_Comm self);

  // Keeps it beyond the program's MPI_Type_free. Null if it is predefined, and needs no keeping.
  [[nodiscard]] std::shared_ptr<const Datatype> keep() const {
    return predefined_ ? nullptr : shared_from_this();
  }
  // Until the program frees it, unless it is kept.
  [[nodiscard]] MPI_Datatype handle() const;

  // MPI_Pack and MPI_Unpack without their limit of 2 GiB. The last element may be unpacked in part.
  void pack(const char* elements, int64_t count, char* bytes) const;
  void unpack(const char* bytes, int64_t length, char* elements) const;

  int64_t size = 0;
  int64_t extent = 0;
  int64_t first_byte = 0;  // the true lower bound
  int64_t span = 0;        // the true extent
  std::optional<Runs> runs;
  bool dense = false;  // any number of elements is one run

 private:
  friend class Datatypes;
  void copy_by_message(const void* from, void* to, int count, int64_t bytes, bool packing) const;

  MPI_Datatype type_;
  MPI_Comm self_;
  bool predefined_;
  mutable std::recursive_mutex mutex_;  // so that the handle is not freed while it is in use
  std::optional<OwnedType> copy_;
};

class Datatypes {
 public:
  Datatypes(MPI_Comm self, bool threaded) : self_(self), mutex_(threaded) {}

  // Null for a type that the host MPI refuses to send, such as one that is not committed.
  const Datatype* find(MPI_Datatype type);
  const Datatype& bytes() { return *find(MPI_BYTE); }
  // Call it before the program frees a type.
  void forget(MPI_Datatype type);

 private:
  MPI_Comm self_;
  ThreadLock mutex_;
  std::unordered_map<MPI_Datatype, std::shared_ptr<Datatype>> known_;
};

}  // namespace dpuo::mpi
