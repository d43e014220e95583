#include "client/mpi/buffers/datatype.hpp"

#include <algorithm>
#include <climits>
#include <cstring>

#include "client/mpi/buffers/type_map.hpp"

namespace dpuo::mpi {
namespace {

constexpr int kPiece = 1 << 30;

MPI_Datatype make_pair_type(MPI_Datatype first, MPI_Datatype second, MPI_Aint offset) {
  const int lengths[] = {1, 1};
  const MPI_Aint offsets[] = {0, offset};
  const MPI_Datatype types[] = {first, second};
  MPI_Datatype pair = MPI_DATATYPE_NULL;
  check(PMPI_Type_create_struct(2, lengths, offsets, types, &pair), "MPI_Type_create_struct");
  return pair;
}

// Calls copy(first element, elements) for pieces whose bytes an int can measure.
void in_pieces(int64_t count, int64_t size, const auto& copy) {
  const int64_t step = std::max<int64_t>(1, kPiece / size);
  for (int64_t first = 0; first < count; first += step) {
    copy(first, static_cast<int>(std::min(step, count - first)));
  }
}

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
    type_ = make_pair_type(pieces.get(), rest.get(), (count - count % kPiece) * extent);
  }
  PMPI_Type_commit(&type_);
}

OwnedType::OwnedType(MPI_Datatype first, MPI_Datatype second, MPI_Aint offset)
    : type_(make_pair_type(first, second, offset)) {
  PMPI_Type_commit(&type_);
}

Elements::Elements(int64_t many, MPI_Datatype element)
    : count(many <= INT_MAX ? static_cast<int>(many) : 1),
      type(many <= INT_MAX ? element : whole.emplace(many, element).get()) {}

Datatype::Datatype(MPI_Datatype type, MPI_Comm self)
    : runs(runs_of(type)), type_(type), self_(self), predefined_(is_predefined(type)) {
  MPI_Count values[5] = {};
  check(PMPI_Type_size_x(type, &values[0]), "MPI_Type_size_x");
  check(PMPI_Type_get_extent_x(type, &values[1], &values[2]), "MPI_Type_get_extent_x");
  check(PMPI_Type_get_true_extent_x(type, &values[3], &values[4]), "MPI_Type_get_true_extent_x");
  size = values[0];
  extent = values[2];
  first_byte = values[3];
  span = values[4];
  dense = runs && runs->size() == 1 && runs->front().count == 1 && size == extent;
}

MPI_Datatype Datatype::handle() const {
  const std::lock_guard lock(mutex_);
  return copy_ ? copy_->get() : type_;
}

// A message to ourselves takes an element of any size at any address, and a part of one.
void Datatype::copy_by_message(const void* from, void* to, int count, int64_t bytes,
                               bool packing) const {
  const Elements packed(bytes, MPI_PACKED);
  static std::mutex mutex;  // so that two threads do not get each other's message
  const std::lock_guard lock(mutex);
  check(packing ? host.Sendrecv(from, count, handle(), 0, 0, to, packed.count, packed.type, 0, 0,
                                self_, MPI_STATUS_IGNORE)
                : host.Sendrecv(from, packed.count, packed.type, 0, 0, to, count, handle(), 0, 0,
                                self_, MPI_STATUS_IGNORE),
        "MPI_Sendrecv");
}

void Datatype::pack(const char* elements, int64_t count, char* bytes) const {
  if (size == 0 || count == 0) return;
  if (dense) return void(std::memcpy(bytes, address_at(elements, first_byte), count * size));
  const std::lock_guard lock(mutex_);
  in_pieces(count, size, [&](int64_t first, int some) {
    const char* from = address_at(elements, first * extent);
    char* to = bytes + first * size;
    if (size > kPiece || from == MPI_BOTTOM) {
      return copy_by_message(from, to, some, some * size, true);
    }
    int position = 0;
    check(PMPI_Pack(from, some, handle(), to, static_cast<int>(some * size), &position, self_),
          "MPI_Pack");
  });
}

void Datatype::unpack(const char* bytes, int64_t length, char* elements) const {
  if (length == 0) return;
  if (dense) return void(std::memcpy(address_at(elements, first_byte), bytes, length));
  const std::lock_guard lock(mutex_);
  const int64_t whole = length / size;
  in_pieces(whole, size, [&](int64_t first, int some) {
    const char* from = bytes + first * size;
    char* to = address_at(elements, first * extent);
    if (size > kPiece || to == MPI_BOTTOM) {
      return copy_by_message(from, to, some, some * size, false);
    }
    int position = 0;
    check(PMPI_Unpack(from, static_cast<int>(some * size), &position, to, some, handle(), self_),
          "MPI_Unpack");
  });
  if (length % size != 0) {
    copy_by_message(bytes + whole * size, address_at(elements, whole * extent), 1, length % size,
                    false);
  }
}

const Datatype* Datatypes::find(MPI_Datatype type) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = known_.find(type); found != known_.end()) return found->second.get();
  }
  if (type == MPI_DATATYPE_NULL ||
      host.Send(this, 1, type, MPI_PROC_NULL, 0, self_) != MPI_SUCCESS) {
    return nullptr;
  }
  auto made = std::make_shared<Datatype>(type, self_);
  const std::lock_guard lock(mutex_);
  return known_.try_emplace(type, made).first->second.get();
}

void Datatypes::forget(MPI_Datatype type) {
  std::shared_ptr<Datatype> known;
  {
    const std::lock_guard lock(mutex_);
    const auto found = known_.find(type);
    if (found == known_.end() || found->second->predefined_) return;
    known = std::move(known_.extract(found).mapped());
  }
  const bool is_kept = known.use_count() > 1;
  const std::lock_guard lock(known->mutex_);
  if (is_kept) known->copy_.emplace(1, type);
}

}  // namespace dpuo::mpi
