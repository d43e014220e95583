#include "client/mpi/requests/receiver.hpp"

#include "client/mpi/requests/errors.hpp"

namespace dpuo::mpi {

using State = client::Request::State;

Receiver::Receiver(const Transfer& transfer, Form form)
    : Activity(*transfer.comm),
      transfer_(transfer),
      form_(form),
      is_plain_(transfer.type->dense && !transfer.device_allocation()) {
  transfer_.keep();
  if (transfer_.envelope.is_named() && !comm.runtime.facts.cancels_sends &&
      is_large_message(comm.runtime.rules, transfer_.bytes) &&
      comm.is_on_other_host(transfer_.envelope.peer)) {
    source_ = comm.world_rank(transfer_.envelope.peer);
  }
  if (form != Form::persistent) return;
  // Now, since the communicator may be freed before a start.
  check(land(persistent_landing(),
             [&](void* to, int count, MPI_Datatype type) {
               return host.Recv_init(to, count, type, source_of(transfer_.envelope),
                                     tag_of(transfer_.envelope), comm.handle(), &persistent_);
             }),
        "MPI_Recv_init");
  if (!source_) return;
  try {
    reusable_.emplace(transfer_, transfer_.bytes, Kind::recv, *source_, client::Starts::many);
  } catch (const Error&) {
    reusable_.reset();  // each start then registers what it needs
  }
}

Receiver::~Receiver() {
  if (on_host_ != nullptr) {  // MPI_Finalize has found it unmatched
    host.Cancel(on_host_);
    host.Wait(on_host_, MPI_STATUS_IGNORE);
  }
  if (persistent_ != MPI_REQUEST_NULL) host.Request_free(&persistent_);
}

Landing Receiver::persistent_landing() const {
  if (!is_plain_) return Landing::copy;
  return source_ ? Landing::head : Landing::buffer;
}

// Returns the landing to use beside the rank's other receives.
Landing Receiver::claim(Landing wanted) {
  if (!is_plain_) return Landing::copy;
  if (transfer_.bytes < sizeof(Marker)) return wanted;
  return claim_.emplace(comm.runtime.landings, transfer_.run(), wanted).landing();
}

// Calls post(address, count, datatype) with bytes for the host MPI to receive into.
template <class Post>
int Receiver::land(Landing landing, const Post& post) {
  landing_ = landing;
  const auto bytes = static_cast<int64_t>(transfer_.bytes);
  char* first = address_at(transfer_.buffer, transfer_.type->first_byte);
  if (landing_ == Landing::head) {
    const OwnedType head(sizeof head_, MPI_BYTE);
    const OwnedType rest(bytes - static_cast<int64_t>(sizeof head_), MPI_BYTE);
    const auto distance =
        reinterpret_cast<intptr_t>(first + sizeof head_) - reinterpret_cast<intptr_t>(head_.data());
    return post(head_.data(), 1, OwnedType(head.get(), rest.get(), distance).get());
  }
  if (landing_ == Landing::copy && !copy_) copy_.reset(new char[bytes]);
  const Elements all(bytes, MPI_BYTE);
  return post(landing_ == Landing::copy ? copy_.get() : first, all.count, all.type);
}

void Receiver::start() {
  const std::lock_guard lock(comm.mutex);
  Inbox& inbox = comm.inbox;
  const Envelope& pattern = transfer_.envelope;
  if (const std::optional<HeldMessage> held = inbox.take_held(pattern)) return start(*held);

  // A blocking receive stays in the call, so it gains nothing from an early half.
  const bool early = source_ && form_ != Form::blocking && comm.runtime.has_room_for_message() &&
                     !comm.runtime.session->failed();
  const std::optional<uint64_t> number = early ? inbox.counts.next_number(pattern) : std::nullopt;
  post_to_host(number.has_value());
  begin();
  cancelling_ = false;
  place_ = inbox.posted(pattern);
  if (!number || (claim_ && !claim_->is_clear())) return;
  const Marker::Context context = comm.marker_context(comm.runtime.session->rank(), pattern.tag);
  try {
    post_half(Marker::make(context, *source_, 0, true, *number).id(context), *source_,
              transfer_.bytes);
    inbox.add_early_half(place_, pattern, on_dpu_);
  } catch (const std::exception&) {
    on_dpu_ = nullptr;  // the message may be an ordinary one; if not, the late half tells
  }
}

void Receiver::post_to_host(bool early) {
  // Open MPI frees a persistent request that has failed.
  const bool persistent = persistent_ != MPI_REQUEST_NULL;
  const Landing single_landing = early ? Landing::head : Landing::buffer;
  const Landing landing = claim(persistent ? persistent_landing() : single_landing);
  if (persistent && (landing == persistent_landing() || comm.handle() == MPI_COMM_NULL)) {
    landing_ = persistent_landing();
    check(host.Start(&persistent_), "MPI_Start");
    on_host_ = &persistent_;
    return;
  }
  check(land(landing,
             [&](void* to, int count, MPI_Datatype type) {
               return host.Irecv(to, count, type, source_of(transfer_.envelope),
                                 tag_of(transfer_.envelope), comm.handle(), &single_);
             }),
        "MPI_Irecv");
  on_host_ = &single_;
}

void Receiver::start(const HeldMessage& held) {
  const std::lock_guard lock(comm.mutex);
  begin();
  cancelling_ = false;
  place_ = 0;
  MPI_Message message = held.message;
  if (message == MPI_MESSAGE_NULL) {
    status_ = held.status;
    claim(Landing::head);
    try {
      on_possible_marker(held.bytes.data());
    } catch (const std::exception& error) {
      fail_with(error_code(error.what()));
    }
    return;
  }
  check(land(claim(Landing::buffer),
             [&](void* to, int count, MPI_Datatype type) {
               return host.Imrecv(to, count, type, &message, &single_);
             }),
        "MPI_Imrecv");
  on_host_ = &single_;
}

void Receiver::post_half(const OperationId& id, uint32_t from, uint64_t length) {
  const bool clear = !claim_ || claim_->is_clear();
  if (!reusable_ || !clear) {
    view_.emplace(transfer_, length, Kind::recv, from, client::Starts::once,
                  clear ? MessageView::Copy::if_needed : MessageView::Copy::always);
  }
  on_dpu_ = comm.runtime.recovery->start((view_ ? view_ : reusable_)->part(), id);
}

// No send will come for it, so there is no need to await the answer.
void Receiver::withdraw_half() {
  if (on_dpu_) comm.runtime.session->inquire(*std::exchange(on_dpu_, nullptr), /*withdraw=*/true);
  view_.reset();
}

void Receiver::cancel() {
  const std::lock_guard lock(comm.mutex);
  if (on_host_ == nullptr || place_ == 0 || cancelling_) return;
  cancelling_ = comm.inbox.prepare_to_cancel(place_, transfer_.envelope, *comm.runtime.session);
  if (cancelling_) host.Cancel(on_host_);
}

bool Receiver::advance() {
  if (on_host_ != nullptr && test_host(*on_host_, &status_)) on_host_completed();
  if (on_dpu_ && on_dpu_->pending()) comm.runtime.session->progress();
  if (on_host_ == nullptr) return finish_half();
  forget_lost_half();
  if (is_doomed()) cancel();
  return false;
}

// Its sender may have had an error for an earlier message, and so never send this one. One that
// has lately done without the DPU has had none, and could not take back its send.
bool Receiver::is_doomed() {
  Runtime& runtime = comm.runtime;
  return source_ && runtime.session->failed() && !runtime.recovery->has_taken_over() &&
         !(on_dpu_ && on_dpu_->state == State::done) &&
         !comm.inbox.counts.was_ordinary(transfer_.envelope);
}

// The receive goes on as one that had no early half.
void Receiver::forget_lost_half() {
  if (on_dpu_ && on_dpu_->state == State::lost && comm.runtime.recovery->covers(on_dpu_->id)) {
    on_dpu_ = nullptr;
  }
}

void Receiver::on_host_completed() {
  on_host_ = nullptr;
  int cancelled = 0;
  if (cancelling_) PMPI_Test_cancelled(&status_, &cancelled);
  const bool truncated = class_of(error()) == MPI_ERR_TRUNCATE;
  comm.inbox.remove_early_half(place_);
  if (place_ != 0 && (error() == MPI_SUCCESS || truncated)) {
    comm.inbox.counts.ended(transfer_.envelope, cancelling_,
                            cancelled != 0 ? std::nullopt : std::optional(envelope_of(status_)));
  }
  if (on_dpu_ && on_dpu_->state == State::withdrawn) on_dpu_ = nullptr;
  if (cancelled != 0 && is_doomed()) {
    PMPI_Status_set_cancelled(&status_, 0);
    on_dpu_ = nullptr;
    return fail_with(error_code(comm.runtime.session->failure().what()));
  }
  if (cancelled != 0 || (error() != MPI_SUCCESS && !truncated)) return withdraw_half();

  const char* start = landing_ == Landing::copy ? copy_.get() : head_.data();
  const uint64_t length = truncated ? transfer_.bytes : bytes_in(status_);
  const bool marker_sized = !truncated && length == sizeof(Marker);
  if (claim_ && landing_ == Landing::buffer) claim_->end_exposure(marker_sized ? &head_ : nullptr);
  if (marker_sized) return on_possible_marker(start);
  if (source_) comm.inbox.counts.note_ordinary(transfer_.envelope);
  if (on_dpu_) comm.inbox.counts.note_miss(transfer_.envelope);
  withdraw_half();
  if (landing_ == Landing::head) write(start, std::min(length, sizeof head_));
  if (landing_ == Landing::copy) write(start, length);
}

// For a message of a marker's size, which lies at `start`.
void Receiver::on_possible_marker(const char* start) {
  const Marker::Context context =
      comm.marker_context(comm.runtime.session->rank(), status_.MPI_TAG);
  const std::optional<Marker> marker = Marker::read(context, start);
  if (!marker || (on_dpu_ && on_dpu_->id != marker->id(context))) withdraw_half();

  const uint64_t length = marker ? marker->length : sizeof(Marker);
  const uint64_t fitting = std::min(length, transfer_.bytes);
  PMPI_Status_set_elements_x(&status_, MPI_BYTE, static_cast<MPI_Count>(fitting));
  if (fitting < length) fail_with(MPI_ERR_TRUNCATE);
  if (!marker) return write(start, fitting);
  explicit_bzero(head_.data(), sizeof marker->seal);
  comm.inbox.counts.note_marker(envelope_of(status_));
  id_ = marker->id(context);
  from_ = marker->from;
  try {
    if (!on_dpu_) post_half(id_, from_, fitting);
  } catch (const std::exception& error) {
    if (!comm.runtime.recovery->absorbs(error, id_)) throw;
    by_mail_ = Recovery::kPatience;
  }
}

bool Receiver::finish_half() {
  if (on_dpu_ && on_dpu_->pending()) return false;
  if (on_dpu_ && on_dpu_->state == State::lost && comm.runtime.recovery->covers(on_dpu_->id)) {
    on_dpu_ = nullptr;
    by_mail_ = Recovery::kPatience;
  }
  if (by_mail_ && !take_letter()) return false;
  if (const client::RequestPtr half = std::exchange(on_dpu_, nullptr)) {
    if (half->state == State::lost) throw Error(comm.runtime.session->failure());
    const uint64_t length = std::min(half->length, transfer_.bytes);
    const char* packed = (view_ ? view_ : reusable_)->packed();
    if (packed != nullptr) write(packed, length);
    comm.runtime.report.count(Kind::recv, form_, Route::dpu);
    comm.runtime.report.count_transfer(Kind::recv, form_, length, 0, packed != nullptr);
  }
  view_.reset();
  claim_.reset();
  return true;
}

bool Receiver::take_letter() {
  Recovery& recovery = *comm.runtime.recovery;
  recovery.mail.poll();
  const std::optional<Letter> letter = recovery.mail.receive(from_, id_);
  if (!letter && !by_mail_->passed()) return false;
  by_mail_.reset();
  if (!letter) recovery.fail_without(from_);
  write(letter->bytes.get(), std::min(letter->length, transfer_.bytes));
  comm.runtime.report.count(Kind::recv, form_, Route::dpu_lost);
  return true;
}

void Receiver::write(const char* from, uint64_t length) {
  if (claim_) return claim_->write({from, length});
  transfer_.write(from, length);
}

}  // namespace dpuo::mpi
