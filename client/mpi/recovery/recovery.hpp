#pragma once

#include "client/mpi/recovery/mail.hpp"
#include "client/session/session.hpp"

namespace dpuo::mpi {

// An operation as the DPU has it, with the confirmation that mode=prefer adds.
struct DpuPart {
  std::unique_ptr<client::Prepared> operation;
  std::unique_ptr<client::Prepared> confirmation;
};

// Whether, and how, a program goes on when its session has failed.
//
// Under mode=prefer no operation ends on a rank before all that need its input have their results.
// So whatever is unfinished at a failure can be sent again by Mail, as can all that follows. Under
// mode=require that is done only after a disagreement, which is the program's fault and not a
// DPU's.
class Recovery {
 public:
  // For a rank that holds bytes which it should send again, but makes no call that we see.
  static constexpr std::chrono::minutes kPatience{10};

  Recovery(client::Session& session, MPI_Comm world, bool promised, bool threaded);

  [[nodiscard]] bool is_promised() const { return promised_; }
  // Whether the session has failed, and the hosts do its work. Warns the first time.
  bool has_taken_over() { return session_.failed() && take_over(); }
  // The same before a post, which first looks for news.
  bool has_taken_over_by_now();
  // Whether the hosts must do this operation, which the DPU has lost or refused.
  bool covers(const OperationId& id);
  // For an error of a post. Gives the DPUs up if the job must survive it, and returns covers(id).
  bool absorbs(const std::exception& error, const OperationId& id);

  DpuPart prepare(client::Group* group, const client::Description& description,
                  client::Starts starts, std::shared_ptr<const void> owner = nullptr);
  client::RequestPtr start(const DpuPart& part, const OperationId& id);

  // Throws that a world rank's letter is overdue.
  [[noreturn]] void fail_without(uint32_t rank) const;

  // A barrier for MPI_Finalize, which leaves no letter behind and the warning given.
  void finish();

  Mail mail;

 private:
  bool take_over();
  void warn() const;

  client::Session& session_;
  MPI_Comm world_;
  bool promised_;
  std::atomic<bool> taken_over_ = false;
  std::array<char, 2> token_{};  // what confirmations send and receive
};

// Whether the DPU is still at work on a run or on its confirmation.
inline bool is_pending(const client::Request& run) {
  return run.pending() || (run.confirmation && run.confirmation->pending());
}

// Whether a rank may lack a run's bytes.
inline bool is_lost(const client::Request& run) {
  using State = client::Request::State;
  return run.state == State::lost || (run.confirmation && run.confirmation->state == State::lost);
}

}  // namespace dpuo::mpi
