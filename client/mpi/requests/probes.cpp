#include "client/mpi/requests/probes.hpp"

#include "client/mpi/requests/receiver.hpp"

namespace dpuo::mpi {
namespace {

constexpr int kTokenTag = 1;

void read_if_marker_sized(Communicator& comm, HeldMessage& held) {
  if (held.message == MPI_MESSAGE_NULL || !looks_like_marker(comm, held.status)) return;
  check(host.Mrecv(held.bytes.data(), sizeof(Marker), MPI_BYTE, &held.message, MPI_STATUS_IGNORE),
        "MPI_Mrecv");
  held.message = MPI_MESSAGE_NULL;
  const Marker::Context context =
      comm.marker_context(comm.runtime.session->rank(), held.status.MPI_TAG);
  if (const std::optional<Marker> marker = Marker::read(context, held.bytes.data())) {
    PMPI_Status_set_elements_x(&held.status, MPI_BYTE, static_cast<MPI_Count>(marker->length));
  }
}

// Takes a sender's messages out of the host's queue, up to the first with this tag.
void hold_up_to(Communicator& comm, const Envelope& last) {
  for (HeldMessage held; held.message == MPI_MESSAGE_NULL || held.status.MPI_TAG != last.tag;) {
    int found = 0;
    check(host.Improbe(last.peer, MPI_ANY_TAG, comm.handle(), &found, &held.message, &held.status),
          "MPI_Improbe");
    if (found == 0) return;
    comm.inbox.hold(held);
  }
}

// A handle for a message that the host MPI no longer has: that of an empty one to ourselves.
// Its send must stay until it is received: MPICH 4.0 frees the message with that request.
MPI_Message make_token(MPI_Comm self, MPI_Request& request) {
  MPI_Message token = MPI_MESSAGE_NULL;
  check(host.Isend(nullptr, 0, MPI_BYTE, 0, kTokenTag, self, &request), "MPI_Isend");
  check(host.Mprobe(0, kTokenTag, self, &token, MPI_STATUS_IGNORE), "MPI_Mprobe");
  return token;
}

}  // namespace

bool looks_like_marker(Communicator& comm, const MPI_Status& status) {
  return comm.runtime.offloads_messages() && bytes_in(status) == sizeof(Marker) &&
         comm.is_on_other_host(status.MPI_SOURCE);
}

int probe_once(Communicator& comm, const Envelope& pattern, int* found, MPI_Status& status) {
  const std::lock_guard lock(comm.mutex);
  HeldMessage* held = comm.inbox.find_held(pattern);
  if (held == nullptr) {
    const int result =
        host.Iprobe(source_of(pattern), tag_of(pattern), comm.handle(), found, &status);
    if (result != MPI_SUCCESS || *found == 0 || !looks_like_marker(comm, status)) return result;
    hold_up_to(comm, envelope_of(status));
    held = comm.inbox.find_held(pattern);
  }
  *found = held != nullptr ? 1 : 0;
  if (held == nullptr) return MPI_SUCCESS;
  read_if_marker_sized(comm, *held);
  copy_status(held->status, &status);
  return MPI_SUCCESS;
}

int match_once(Communicator& comm, const Envelope& pattern, int* found, MPI_Message* message,
               MPI_Status& status) {
  const std::lock_guard lock(comm.mutex);
  std::optional<HeldMessage> held = comm.inbox.take_held(pattern);
  if (!held) {
    const int result =
        host.Improbe(source_of(pattern), tag_of(pattern), comm.handle(), found, message, &status);
    if (result != MPI_SUCCESS || *found == 0) return result;
    comm.inbox.counts.taken(envelope_of(status));
    held = {status, *message};
  }
  read_if_marker_sized(comm, *held);
  const bool was_read = held->message == MPI_MESSAGE_NULL;
  *found = 1;
  MPI_Request token_send = MPI_REQUEST_NULL;
  *message = was_read ? make_token(comm.runtime.self, token_send) : held->message;
  copy_status(held->status, &status);
  if (was_read || comm.runtime.may_need_mirror()) {
    comm.runtime.requests.add_probed(*message, {&comm, comm.keep(), *held, token_send});
  }
  return MPI_SUCCESS;
}

ActivityPtr receive_probed(const Requests::Probed& probed, const Transfer& receive, Form form,
                           MPI_Message* message) {
  auto receiver = std::make_shared<Receiver>(receive, form);
  probed.comm->runtime.requests.remove_probed(*message);
  if (probed.message.message == MPI_MESSAGE_NULL) {
    check(host.Mrecv(nullptr, 0, MPI_BYTE, message, MPI_STATUS_IGNORE), "MPI_Mrecv");
    MPI_Request token_send = probed.token_send;
    check(host.Wait(&token_send, MPI_STATUS_IGNORE), "MPI_Wait");
  }
  *message = MPI_MESSAGE_NULL;
  receiver->start(probed.message);
  return receiver;
}

}  // namespace dpuo::mpi
