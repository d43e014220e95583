#include "client/mpi/messages/receiver.hpp"

#include <sched.h>

#include "client/mpi/core/errors.hpp"

namespace dpuo::mpi {

Receiver::Receiver(Inbox& inbox, const Transfer& transfer, Form form)
    : Activity(*transfer.comm),
      inbox_(inbox),
      transfer_(transfer.kept()),
      form_(form),
      place_(inbox.next_place()) {
  begin();
}

char* Receiver::stage() {
  staging_.reset(new char[transfer_.bytes]);
  return staging_.get();
}

void Receiver::posted(MPI_Request request, bool is_persistent) {
  await_host(request, is_persistent);
  inbox_.add_matching(shared_from_this());
  is_in_inbox_ = true;
  const bool gains = is_large(transfer_) && comm.may_hear_marker(transfer_.envelope.peer);
  if (gains) post_early_half();
  comm.received.posted(transfer_.envelope);
  if (!gains || half_) return;
  awaits_marker_ = true;
  ++inbox_.awaiting_markers;
  if (inbox_.holds_notes()) peek();
}

void Receiver::received(const MPI_Status& status) {
  on_outcome(status);
}

void Receiver::matched(MPI_Request request, const Note& note) {
  await_host(request);
  probed_ = note;
}

void Receiver::post_early_half() {
  // A blocking receive stays in the call, so it would gain nothing.
  if (form_ == Form::blocking || transfer_.type->is_intricate() || !comm.offloads_sends ||
      dpu().failure() != nullptr || dpu().is_standing_in()) {
    return;
  }
  const std::optional<uint64_t> number = comm.received.next_number(transfer_.envelope);
  Budget::Share share = number ? inbox_.early_halves.take(transfer_.bytes) : nullptr;
  if (!share) return;
  const uint32_t from = comm.world_rank(transfer_.envelope.peer);
  id_ = counted_id(comm, from, comm.runtime.rank, transfer_.envelope.tag, *number);
  try {
    half_ = transfer_.start(Kind::recv, from, id_, transfer_.bytes, is_served_);
  } catch (const Error&) {
    return;  // the message may be an ordinary one; if not, the late half tells
  }
  early_share_ = std::move(share);
  inbox_.with_early_half.emplace(key(), this);
}

void Receiver::release_early_half() {
  if (early_share_) inbox_.with_early_half.erase(key());
  early_share_.reset();
}

// No send will come for it, so there is no need to await the answer.
void Receiver::withdraw_half() {
  if (half_) std::exchange(half_, nullptr)->inquire(/*withdraw=*/true);
}

bool Receiver::try_to_withdraw_half() {
  half_->inquire(/*withdraw=*/true);
  while (half_->state() == Run::State::pending && half_->match() != Run::Match::matched) {
    dpu().progress();
    sched_yield();
  }
  if (half_->state() == Run::State::pending || half_->state() == Run::State::done) return false;
  half_.reset();
  release_early_half();
  return true;
}

void Receiver::cancel() {
  if (!is_in_inbox_ || cancelling_ || !inbox_.withdraw_halves_from(*this)) return;
  cancelling_ = true;
  comm.received.cancelling(transfer_.envelope);
  MPI_Request request = on_host();
  host.Cancel(&request);
}

void Receiver::end_unmatched() {
  release_early_half();
  if (shares_request && !is_abandoned_) return;
  MPI_Request request = on_host();
  host.Cancel(&request);
  host.Wait(&request, MPI_STATUS_IGNORE);
}

bool Receiver::peek() {
  int done = 0;
  MPI_Status status{};
  const int result = host.Request_get_status(on_host(), &done, &status);
  if (done == 0 && result == MPI_SUCCESS) return false;
  fail_with(result, /*raised=*/true);
  on_host_completed(status);
  return true;
}

void Receiver::on_host_completed(const MPI_Status& status) {
  if (state_ == State::matching) on_outcome(status);
}

void Receiver::on_outcome(const MPI_Status& status) {
  const ReceiverPtr self = shared_from_this();  // the inbox may be all that keeps it
  status_ = status;
  state_ = State::over;
  int cancelled = 0;
  if (cancelling_) PMPI_Test_cancelled(&status_, &cancelled);
  const bool has_message =
      cancelled == 0 && (error() == MPI_SUCCESS || class_of(error()) == MPI_ERR_TRUNCATE);
  if (std::exchange(is_in_inbox_, false)) {
    inbox_.remove_matching(*this);
    // After any other error we cannot know what it has matched, so the doubt stays.
    if (has_message || cancelled != 0) {
      comm.received.ended(transfer_.envelope, cancelling_,
                          has_message ? std::optional(envelope_of(status_)) : std::nullopt);
    }
  }
  if (std::exchange(awaits_marker_, false)) --inbox_.awaiting_markers;
  release_early_half();

  if (cancelled != 0 && is_doomed()) {
    PMPI_Status_set_cancelled(&status_, 0);
    fail_as_lost();
  }
  if (!has_message) return withdraw_half();
  if (error() != MPI_SUCCESS || !comm.has_note(status_)) return on_ordinary();
  state_ = State::reading;
  if (probed_) return read(*probed_);
  inbox_.add_reading(channel(), self);
}

void Receiver::on_ordinary() {
  state_ = State::over;
  if (is_large(transfer_)) comm.received.note_ordinary(envelope_of(status_), half_ != nullptr);
  withdraw_half();
  if (!staging_) return;
  const uint64_t length = std::min<uint64_t>(bytes_in(status_), transfer_.bytes);
  Packed(transfer_.region(length)).write(0, {staging_.get(), length});
}

void Receiver::read(const Note& note) {
  if (!note.is_of_marker()) return on_ordinary();
  if (ended()) {
    end_step(
        sformat("a message of {} bytes came for a receive of {}", note.length, transfer_.bytes));
  }
  const uint64_t fitting = std::min(note.length, transfer_.bytes);
  PMPI_Status_set_elements_x(&status_, MPI_BYTE, static_cast<MPI_Count>(fitting));
  if (fitting < note.length) fail_with(MPI_ERR_TRUNCATE);
  comm.received.note_marker(envelope_of(status_));
  if (id_ != note.id) withdraw_half();  // the sender has no count for this channel
  state_ = State::over;
  try {
    const uint32_t from = comm.world_rank(status_.MPI_SOURCE);
    if (!half_) half_ = transfer_.start(Kind::recv, from, note.id, fitting, is_served_);
  } catch (const Error& error) {
    return fail_with(error_code(error.what()));
  }
  state_ = State::moving;
  if (on_arriving) on_arriving(shared_from_this());
}

bool Receiver::waits_for_host_alone() const {
  return dpu().failure() == nullptr;
}

// Its sender may have had an error for an earlier message, and so never send this one. One that
// has lately done without the DPU has had none, and could not take back its send.
bool Receiver::is_doomed() const {
  const Envelope& pattern = transfer_.envelope;
  return dpu().failure() != nullptr && is_large(transfer_) && pattern.is_named() &&
         comm.may_hear_marker(pattern.peer) && !comm.received.was_ordinary(pattern);
}

bool Receiver::advance() {
  if (!test_host()) {
    if (is_doomed()) cancel();
    return false;
  }
  if (state_ == State::reading && !await_note()) return false;
  return state_ != State::moving || await_half();
}

bool Receiver::await_note() {
  const auto from = static_cast<int>(comm.world_rank(status_.MPI_SOURCE));
  const Inbox::Obstacle obstacle = inbox_.settle(channel(), from, place_);
  if (state_ != State::reading) return true;
  // In a legal program a small receive gets no marker, so it need not wait for another rank to
  // finish an earlier message. It takes its note later.
  return obstacle == Inbox::Obstacle::earlier_receive && !is_large(transfer_);
}

bool Receiver::await_half() {
  const Run::State state = half_->state();
  if (state == Run::State::pending) return false;
  policy::Counters& counters = comm.runtime.counters;
  if (state == Run::State::lost) {
    fail_as_lost();
  } else if (half_->was_done_by_hosts()) {
    counters.count(Kind::recv, form_, Route::dpu_lost);
  } else {
    counters.count_transfer(Kind::recv, form_, bytes_in(status_), 0, is_served_);
  }
  half_.reset();
  state_ = State::over;
  return true;
}

}  // namespace dpuo::mpi
