#pragma once

#include <functional>

#include "client/mpi/buffers/transfer.hpp"
#include "client/mpi/core/activity.hpp"
#include "client/mpi/messages/inbox.hpp"

namespace dpuo::mpi {

// One run of a receive whose message may be a marker. The host MPI has it just as the program made
// it.
//
//   state      waits for                      then
//   matching   the host MPI's outcome         an empty message from another node: reading
//                                             any other outcome: over
//   reading    that message's note            a marker's: moving; else over
//   moving     its half on the DPU            over
//   over       nothing but the host's request, if we have only peeked at that
//
// Its half is posted *early*, while matching, if it knows which of its channel's messages it will
// get. Otherwise it is posted *late*, with the note.
class Receiver final : public Activity, public std::enable_shared_from_this<Receiver> {
 public:
  Receiver(Inbox& inbox, const Transfer& transfer, Form form);

  // Whether it can take a whole offloaded message. A marker fails any other.
  static bool is_large(const Transfer& receive) {
    return policy::is_large_message(receive.comm->runtime.rules, receive.bytes);
  }

  // For device memory that the host MPI cannot take: where that must receive its bytes instead.
  char* stage();

  // It begins in one of these ways. The host MPI has just taken the receive:
  void posted(MPI_Request request, bool is_persistent);
  // or has completed a blocking one:
  void received(const MPI_Status& status);
  // or has taken one for a matched probe's message, whose note is known.
  void matched(MPI_Request request, const Note& note);

  void cancel() override;
  [[nodiscard]] bool is_arriving() const { return state_ == State::moving; }
  // Called when it becomes that.
  std::function<void(const ReceiverPtr&)> on_arriving;

  // For the inbox.
  [[nodiscard]] uint64_t place() const { return place_; }
  [[nodiscard]] std::pair<Channel, uint64_t> key() const {
    return {{comm.tag(), transfer_.envelope}, place_};
  }
  // Learns the host MPI's outcome, if there is one, and leaves its request as it is.
  bool peek();
  void read(const Note& note);
  bool try_to_withdraw_half();
  // For MPI_Finalize.
  void end_unmatched();

  // Whether the program has the host MPI's request, and not one that stands for it.
  bool shares_request = false;

 private:
  enum class State : uint8_t { matching, reading, moving, over };

  bool advance() override;
  [[nodiscard]] bool waits_for_host_alone() const override;
  void on_host_completed(const MPI_Status& status) override;
  void on_outcome(const MPI_Status& status);
  void on_ordinary();
  void post_early_half();
  void release_early_half();
  void withdraw_half();
  bool await_note();
  bool await_half();
  [[nodiscard]] bool is_doomed() const;
  [[nodiscard]] Channel channel() const { return {comm.tag(), envelope_of(status_)}; }

  Inbox& inbox_;
  Transfer transfer_;
  Form form_;
  State state_ = State::matching;
  uint64_t place_;
  bool is_in_inbox_ = false;
  bool awaits_marker_ = false;  // see Inbox::awaiting_markers
  bool cancelling_ = false;
  bool is_served_ = false;
  std::optional<Note> probed_;
  std::unique_ptr<char[]> staging_;

  RunPtr half_;
  OperationId id_;
  Budget::Share early_share_;
};

}  // namespace dpuo::mpi
