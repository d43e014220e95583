#include "client/mpi/buffers/transfer.hpp"

#include "client/mpi/policy/communicator.hpp"

namespace dpuo::mpi {

Transfer::Transfer(Communicator& on, const void* address, int64_t elements, MPI_Datatype element,
                   Envelope to_or_from)
    : comm(&on),
      buffer(const_cast<void*>(address)),
      count(elements),
      // An MPI may take an empty message without a datatype.
      type(on.runtime.datatypes.find(count == 0 && element == MPI_DATATYPE_NULL ? MPI_BYTE
                                                                                : element)),
      envelope(to_or_from) {
  if (type == nullptr) return;
  if (count < 0 || __builtin_mul_overflow(count, type->size, &bytes) ||
      (bytes != 0 && address_at(buffer, type->first_byte) == nullptr)) {
    type = nullptr;
    bytes = 0;
  }
}

void Transfer::keep() {
  kept_comm_ = comm->keep();
  if (type != nullptr) kept_type_ = type->keep();
}

Region Transfer::region(uint64_t length) const {
  Region region{.base = buffer};
  const auto wanted = static_cast<int64_t>(std::min(length, bytes));
  if (wanted == 0) return region;
  if (type->dense) {
    region.pieces.emplace_back(0, type->first_byte, wanted, comm->runtime.datatypes.bytes());
  } else {
    region.pieces.emplace_back(0, 0, (wanted + type->size - 1) / type->size, *type);
  }
  return region;
}

std::optional<cuda::Allocation> Transfer::device_allocation() const {
  if (bytes == 0 || !cuda::is_loaded()) return std::nullopt;
  return cuda::find_allocation(address_at(buffer, type->first_byte));
}

bool Transfer::needs_mirror() const {
  return comm->runtime.offloads_messages() && !comm->runtime.facts.takes_device_memory &&
         device_allocation();
}

void Transfer::read(char* to, uint64_t length) const {
  Region from = region(length);
  if (from.pieces.empty()) return;
  from.is_read = true;
  std::optional<Mirror> mirror;
  if (const auto allocation = device_allocation()) mirror.emplace(from, *allocation).load();
  const Piece& piece = from.pieces.front();
  const char* elements = address_at(mirror ? mirror->base() : buffer, piece.offset);
  if (from.bytes() == length) return piece.type->pack(elements, piece.count, to);
  std::vector<char> whole(from.bytes());
  piece.type->pack(elements, piece.count, whole.data());
  std::copy_n(whole.data(), length, to);
}

void Transfer::write(const char* from, uint64_t length) const {
  Region to = region(length);
  if (to.pieces.empty()) return;
  to.is_written = true;
  to.is_read = to.bytes() != length;  // the rest of the last element must stay
  std::optional<Mirror> mirror;
  if (const auto allocation = device_allocation()) mirror.emplace(to, *allocation).load();
  const Piece& piece = to.pieces.front();
  piece.type->unpack(from, static_cast<int64_t>(length),
                     address_at(mirror ? mirror->base() : buffer, piece.offset));
  if (mirror) mirror->deliver();
}

}  // namespace dpuo::mpi
