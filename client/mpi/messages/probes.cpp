#include "client/mpi/messages/probes.hpp"

namespace dpuo::mpi {

int Probes::look(Communicator& comm, const Envelope& pattern, int* found, MPI_Status& status) {
  Note note;
  return look(comm, pattern, found, status, note);
}

int Probes::look(Communicator& comm, const Envelope& pattern, int* found, MPI_Status& status,
                 Note& note) {
  const int result =
      host.Iprobe(source_of(pattern), tag_of(pattern), comm.handle(), found, &status);
  if (result != MPI_SUCCESS || *found == 0) return result;
  note.channel = {comm.tag(), envelope_of(status)};
  if (!comm.has_note(status)) return MPI_SUCCESS;
  const Note* known =
      inbox_.find_note(note.channel, static_cast<int>(comm.world_rank(status.MPI_SOURCE)));
  *found = known != nullptr ? 1 : 0;
  if (known == nullptr) return MPI_SUCCESS;
  note = *known;
  return PMPI_Status_set_elements_x(&status, MPI_BYTE, static_cast<MPI_Count>(note.length));
}

int Probes::match(Communicator& comm, const Envelope& pattern, int* found, MPI_Message* message,
                  MPI_Status& status) {
  Note note;
  int result = look(comm, pattern, found, status, note);
  if (result != MPI_SUCCESS || *found == 0) return result;
  MPI_Status on_host{};
  result = host.Improbe(status.MPI_SOURCE, status.MPI_TAG, comm.handle(), found, message, &on_host);
  if (result != MPI_SUCCESS || *found == 0) return result;
  comm.received.taken(envelope_of(status));
  if (comm.has_note(on_host)) inbox_.drop_note(note.channel);
  if (note.is_of_marker() || (!comm.runtime.facts.takes_device_memory && cuda::is_loaded())) {
    matched_.insert_or_assign(*message, Matched{&comm, comm.keep(), note});
  }
  return MPI_SUCCESS;
}

const Probes::Matched* Probes::find(MPI_Message message) const {
  const auto found = matched_.find(message);
  return found != matched_.end() ? &found->second : nullptr;
}

Posted Probes::receive(const Transfer& receive, Form form, MPI_Message* message) {
  const auto receiver = std::make_shared<Receiver>(inbox_, receive, form);
  const Note note = matched_.extract(*message).mapped().note;
  const bool stages = receive.needs_staging();
  const Elements elements(stages ? static_cast<int64_t>(receive.bytes) : receive.count,
                          stages ? MPI_BYTE : receive.type->handle());
  MPI_Request request = MPI_REQUEST_NULL;
  const int result = host.Imrecv(stages ? receiver->stage() : receive.buffer, elements.count,
                                 elements.type, message, &request);
  if (result != MPI_SUCCESS) return {result};
  receiver->matched(request, note);
  if (note.is_of_marker()) receiver->peek();
  return {.activity = receiver};
}

}  // namespace dpuo::mpi
