#include "client/mpi/messages/sender.hpp"

namespace dpuo::mpi {
namespace {

// About what the copy would cost, so that waiting first at most doubles the loss.
std::chrono::nanoseconds patience_for(uint64_t bytes) {
  return std::chrono::microseconds(500) + std::chrono::nanoseconds(bytes);
}

}  // namespace

Sender::Sender(Notes& notes, const Transfer& transfer, Form form, const OperationId& id,
               std::shared_ptr<char[]> room_for_copy)
    : Activity(*transfer.comm),
      transfer_(transfer.kept()),
      form_(form),
      copy_(std::move(room_for_copy)),
      half_(transfer_.start(Kind::send, comm.world_rank(transfer.envelope.peer), id, transfer.bytes,
                            is_served_)) {
  // Also if the DPU is lost, so that the receiver learns of it.
  notes.send(comm, transfer_.envelope, transfer_.bytes, id);
  begin();
}

bool Sender::advance() {
  if (!test_host()) return false;
  const Run::State state = half_->state();
  if (state == Run::State::pending) {
    if (!is_abandoned_) hurry();
    return false;
  }
  policy::Counters& counters = comm.runtime.counters;
  if (state == Run::State::lost) fail_as_lost();
  if (state == Run::State::lost || half_->was_done_by_hosts()) {
    counters.count(Kind::send, form_, Route::dpu_lost);
  } else {
    counters.count_transfer(Kind::send, form_, transfer_.bytes, transfer_.bytes, is_served_);
  }
  half_.reset();
  copy_.reset();
  return true;
}

void Sender::hurry() {
  if (state_ == State::moving) return;
  if (const Run::Match match = half_->match(); match != Run::Match::unknown) {
    state_ = State::moving;
    if (match == Run::Match::matched) return;
    Packed(transfer_.region(transfer_.bytes)).read(0, {copy_.get(), transfer_.bytes});
    half_->replace(std::move(copy_));
  } else if (state_ == State::posted) {
    ask_at_ = comm.runtime.now() + patience_for(transfer_.bytes);
    state_ = State::patient;
  } else if (state_ == State::patient && comm.runtime.now() >= ask_at_) {
    half_->inquire(/*withdraw=*/false);
    state_ = State::asking;
  }
}

}  // namespace dpuo::mpi
