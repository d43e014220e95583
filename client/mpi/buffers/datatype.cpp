#include "client/mpi/buffers/datatype.hpp"

#include <climits>

#include "client/mpi/buffers/decode_type.hpp"
#include "common/sys/error.hpp"

namespace dpuo::mpi {
namespace {

constexpr int kPiece = 1 << 30;

constexpr MPI_Count kMostNumbersOfPlainType = 1 << 17;

}  // namespace

OwnedType::OwnedType(int64_t count, MPI_Datatype element) {
  if (count <= INT_MAX) {
    // Not MPI_Type_dup, which would run the program's attribute callbacks.
    check(PMPI_Type_contiguous(static_cast<int>(count), element, &type_), "MPI_Type_contiguous");
  } else {
    MPI_Aint lower_bound = 0;
    MPI_Aint extent = 0;
    check(PMPI_Type_get_extent(element, &lower_bound, &extent), "MPI_Type_get_extent");
    const OwnedType piece(kPiece, element);
    const OwnedType pieces(count / kPiece, piece.get());
    const OwnedType rest(count % kPiece, element);
    const int lengths[] = {1, 1};
    const MPI_Aint offsets[] = {0, (count - count % kPiece) * extent};
    const MPI_Datatype types[] = {pieces.get(), rest.get()};
    check(PMPI_Type_create_struct(2, lengths, offsets, types, &type_), "MPI_Type_create_struct");
  }
  PMPI_Type_commit(&type_);
}

Elements::Elements(int64_t many, MPI_Datatype element)
    : count(many <= INT_MAX ? static_cast<int>(many) : 1),
      type(many <= INT_MAX ? element : whole.emplace(many, element).get()) {}

Datatype::Datatype(MPI_Datatype type) : type_(type) {
  MPI_Count values[5] = {};
  check(PMPI_Type_size_x(type, &values[0]), "MPI_Type_size_x");
  check(PMPI_Type_get_extent_x(type, &values[1], &values[2]), "MPI_Type_get_extent_x");
  check(PMPI_Type_get_true_extent_x(type, &values[3], &values[4]), "MPI_Type_get_true_extent_x");
  size = values[0];
  extent = values[2];
  first_byte = values[3];
  span = values[4];
}

const TypeMap::Ptr& Datatype::map() const {
  if (map_) return map_;
  TypeMap::Ptr decoded = decode(handle());
  if (decoded->size() != static_cast<uint64_t>(size)) {
    fail(Errc::limit, "we read a datatype as {} bytes, and the host MPI as {}", decoded->size(),
         size);
  }
  return map_ = std::move(decoded);
}

bool Datatype::is_intricate() const {
  if (!is_intricate_)
    is_intricate_ = count_numbers(handle(), kMostNumbersOfPlainType) > kMostNumbersOfPlainType;
  return *is_intricate_;
}

const Datatype* Datatypes::find(MPI_Datatype type) {
  if (const auto found = known_.find(type); found != known_.end()) return found->second.get();
  if (type == MPI_DATATYPE_NULL ||
      host.Send(this, 1, type, MPI_PROC_NULL, 0, self_) != MPI_SUCCESS) {
    return nullptr;
  }
  return known_.try_emplace(type, std::make_shared<Datatype>(type)).first->second.get();
}

void Datatypes::forget(MPI_Datatype type) {
  const auto found = known_.find(type);
  if (found == known_.end()) return;
  const std::shared_ptr<Datatype> known = std::move(known_.extract(found).mapped());
  if (known.use_count() > 1) known->copy_.emplace(1, type);
}

void Datatypes::forget_again(MPI_Datatype type) {
  const auto found = known_.find(type);
  if (found != known_.end() && found->second.use_count() == 1) known_.erase(found);
}

}  // namespace dpuo::mpi
