#include "client/mpi/messages/notes.hpp"

namespace dpuo::mpi {
namespace {

constexpr int kNoteTag = 1;
constexpr size_t kNotesBetweenFlushes = 16;

}  // namespace

void Notes::send(Communicator& comm, const Envelope& to, uint64_t length, const OperationId& id) {
  if (outgoing_.size() % kNotesBetweenFlushes == kNotesBetweenFlushes - 1) flush();
  Outgoing& sent =
      outgoing_.emplace_back(Outgoing{{{comm.tag(), {comm.rank(), to.tag}}, length, id}});
  check(host.Isend(&sent.note, sizeof sent.note, MPI_BYTE,
                   static_cast<int>(comm.world_rank(to.peer)), kNoteTag, world_, &sent.request),
        "MPI_Isend");
}

std::optional<Note> Notes::receive(int from) {
  int found = 0;
  MPI_Message message = MPI_MESSAGE_NULL;
  check(host.Improbe(from, kNoteTag, world_, &found, &message, MPI_STATUS_IGNORE), "MPI_Improbe");
  if (found == 0) return std::nullopt;
  Note note;
  check(host.Mrecv(&note, sizeof note, MPI_BYTE, &message, MPI_STATUS_IGNORE), "MPI_Mrecv");
  return note;
}

bool Notes::flush() {
  // The host MPI's progress may lead back into a hook, and so here.
  if (std::exchange(flushing_, true)) return false;
  for (int done = 1; done != 0 && !outgoing_.empty();) {
    host.Test(&outgoing_.front().request, &done, MPI_STATUS_IGNORE);
    if (done != 0) outgoing_.pop_front();
  }
  flushing_ = false;
  return outgoing_.empty();
}

}  // namespace dpuo::mpi
