#include "client/mpi/buffers/message_view.hpp"

#include "client/mpi/policy/communicator.hpp"

namespace dpuo::mpi {

MessageView::MessageView(const Transfer& transfer, uint64_t length, Kind kind, uint32_t peer,
                         client::Starts starts, Copy copy, std::shared_ptr<const void> owner) {
  client::Session& session = *transfer.comm->runtime.session;
  const Region region = transfer.region(length);
  const std::optional<cuda::Allocation> device = transfer.device_allocation();
  const bool out_of_reach =
      device && !(session.reaches_device_memory() && suits_gpu_direct(region, *device));
  prepare_in_place_or_copied([&](bool copies) {
    const ByteView view(region, session, copies || out_of_reach || copy == Copy::always);
    packed_ = view.packed();
    kept_ = packed_;
    if (owner) kept_ = std::make_shared<std::pair<decltype(kept_), decltype(owner)>>(kept_, owner);
    part_ = transfer.comm->runtime.recovery->prepare(
        nullptr, client::describe_message(kind, peer, view.base(), view.blocks()), starts, kept_);
  });
}

}  // namespace dpuo::mpi
