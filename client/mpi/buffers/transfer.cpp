#include "client/mpi/buffers/transfer.hpp"

namespace dpuo::mpi {

Transfer::Transfer(Communicator& on, Datatypes& datatypes, const void* address, int64_t elements,
                   MPI_Datatype element, Envelope to_or_from)
    : comm(&on),
      buffer(const_cast<void*>(address)),
      count(elements),
      // An MPI may take an empty message whatever its datatype.
      type(datatypes.find(count == 0 ? MPI_BYTE : element)),
      envelope(to_or_from) {
  if (type == nullptr) return;
  if (count < 0 || __builtin_mul_overflow(count, type->size, &bytes) ||
      (bytes != 0 && address_at(buffer, type->first_byte) == nullptr)) {
    type = nullptr;
    bytes = 0;
  }
}

Transfer Transfer::kept() const {
  Transfer copy = *this;
  copy.kept_comm_ = comm->keep();
  if (type != nullptr) copy.kept_type_ = type->keep();
  return copy;
}

Region Transfer::region(uint64_t length) const {
  Region region{.base = buffer};
  const auto wanted = static_cast<int64_t>(std::min(length, bytes));
  if (wanted != 0) region.pieces.emplace_back(0, 0, (wanted + type->size - 1) / type->size, *type);
  return region;
}

bool Transfer::needs_staging() const {
  const Runtime& runtime = comm->runtime;
  return bytes != 0 && runtime.offloads_messages() && !runtime.facts.takes_device_memory &&
         cuda::is_loaded() && cuda::find_allocation(address_at(buffer, type->first_byte));
}

RunPtr Transfer::start(Kind kind, uint32_t peer, const OperationId& id, uint64_t length,
                       bool& is_served) const {
  return start_within_reach(*comm->runtime.dpu, [&](Dpu::Reach reach) {
    View view(region(length), reach);
    is_served = view.served != nullptr;
    Work work{nullptr, client::describe_message(kind, peer, view.base, std::move(view.blocks)), id};
    (kind == Kind::send ? work.description.served_send : work.description.served_recv) =
        view.served;
    work.description.operation.is_eager = kind == Kind::send;
    return work;
  });
}

}  // namespace dpuo::mpi
