#pragma once

#include "client/mpi/buffers/transfer.hpp"
#include "client/mpi/core/activity.hpp"
#include "client/mpi/messages/notes.hpp"

namespace dpuo::mpi {

// One run of a send whose bytes go through the DPUs, while a marker takes its place in the host
// MPI.
//
// Its receiver may have matched the marker inside a call that we do not see, and so not have posted
// its half. The send must complete all the same, so it has room for a copy from the start.
//
//   state     waits for                                then
//   posted    the marker to leave, and a first poll    patient
//   patient   about the time that the copy would take  asking
//   asking    the DPU's word on the receiver's half    it is there: moving; else copy, and moving
//   moving    nothing more
//
// The port may give that word unasked. It ends in any of these, once the marker has left and the
// DPU is done with the program's buffer.
class Sender final : public Activity {
 public:
  // Posts the DPU's half and the note. Throws Errc::limit, and has posted nothing, if it cannot.
  Sender(Notes& notes, const Transfer& transfer, Form form, const OperationId& id,
         std::shared_ptr<char[]> room_for_copy);

  void marker_posted(MPI_Request request) { await_host(request); }

 private:
  enum class State : uint8_t { posted, patient, asking, moving };

  bool advance() override;
  void hurry();

  Transfer transfer_;
  Form form_;
  State state_ = State::posted;
  bool is_served_ = false;
  std::shared_ptr<char[]> copy_;
  RunPtr half_;
  Clock::time_point ask_at_;
};

}  // namespace dpuo::mpi
