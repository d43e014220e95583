#include "client/mpi/requests/sender.hpp"

#include "client/mpi/recovery/kept_send.hpp"
#include "client/mpi/requests/errors.hpp"

namespace dpuo::mpi {
namespace {

constexpr uint64_t kBufferBudgetBytes = 64 << 20;

// About what the copy would cost, so that waiting first at most doubles the loss.
std::chrono::nanoseconds patience_for(uint64_t bytes) {
  return std::chrono::microseconds(500) + std::chrono::nanoseconds(bytes);
}

// Null if the budget has no room.
std::shared_ptr<const void> take_budget(std::atomic<uint64_t>& used, uint64_t bytes) {
  if (used.fetch_add(bytes) + bytes <= kBufferBudgetBytes) {
    return {&used, [&used, bytes](const void*) { used -= bytes; }};
  }
  used -= bytes;
  return nullptr;
}

}  // namespace

Sender::Sender(const Transfer& transfer, Form form)
    : Activity(*transfer.comm),
      transfer_(transfer),
      form_(form),
      to_(comm.world_rank(transfer.envelope.peer)) {
  transfer_.keep();
  const bool persistent = form == Form::persistent;
  view_.emplace(transfer_, transfer_.bytes, Kind::send, to_,
                persistent ? client::Starts::many : client::Starts::once);
  if (!persistent) return;
  const auto [peer, tag] = transfer_.envelope;
  check(
      host.Send_init(marker_.get(), sizeof(Marker), MPI_BYTE, peer, tag, comm.handle(), &standard_),
      "MPI_Send_init");
  check(host.Ssend_init(marker_.get(), sizeof(Marker), MPI_BYTE, peer, tag, comm.handle(),
                        &synchronous_),
        "MPI_Ssend_init");
}

Sender::~Sender() {
  if (marker_in_flight_ != nullptr) {
    [[maybe_unused]] const Marker* still_being_sent = marker_.release();
  }
  for (MPI_Request* request : {&standard_, &synchronous_}) {
    if (*request != MPI_REQUEST_NULL) host.Request_free(request);
  }
}

void Sender::start() {
  Runtime& runtime = comm.runtime;
  if (marker_in_flight_ != nullptr) throw Error(runtime.session->failure());  // of the last run
  if (char* packed = view_->packed()) transfer_.read(packed, transfer_.bytes);

  const std::lock_guard lock(comm.mutex);
  // A send that is cancelled later would make the count wrong.
  Tallies::Tally* tally =
      runtime.facts.cancels_sends ? nullptr : comm.sent.find(transfer_.envelope);
  const Marker::Context context = comm.marker_context(to_, transfer_.envelope.tag);
  *marker_ = Marker::make(context, runtime.session->rank(), transfer_.bytes, tally != nullptr,
                          tally != nullptr ? tally->messages : runtime.uncounted_sends++);
  id_ = marker_->id(context);
  try {
    on_dpu_ = runtime.recovery->start(view_->part(), id_);
  } catch (const std::exception& error) {
    if (!runtime.recovery->absorbs(error, id_) && !runtime.session->failed()) throw;
    on_dpu_ = nullptr;  // the marker still goes, so that the receiver learns of it
  }
  begin();
  step_ = Step::posted;
  outcome_.reset();
  budget_ = take_budget(runtime.bufferable_bytes, transfer_.bytes);
  post_marker();
  if (tally != nullptr) ++tally->messages;
}

void Sender::post_marker() {
  MPI_Request* request = budget_ ? &standard_ : &synchronous_;
  const auto [peer, tag] = transfer_.envelope;
  const int result = form_ == Form::persistent ? host.Start(request)
                                               : (budget_ ? host.Isend : host.Issend)(
                                                     marker_.get(), sizeof(Marker), MPI_BYTE, peer,
                                                     tag, comm.handle(), request);
  if (result != MPI_SUCCESS) end_step("the host MPI refused a send that the DPU has already");
  marker_in_flight_ = request;
}

// Only a wait for this very send is a reason to copy it aside.
void Sender::tend() {
  comm.runtime.session->progress();
  if (abandoned || !on_dpu_ || !is_pending(*on_dpu_)) poll();
}

bool Sender::advance() {
  Runtime& runtime = comm.runtime;
  if (marker_in_flight_ != nullptr && test_host(*marker_in_flight_)) {
    marker_in_flight_ = nullptr;
    explicit_bzero(&marker_->seal, sizeof marker_->seal);
  }
  if (on_dpu_ && is_pending(*on_dpu_)) runtime.session->progress();
  if (on_dpu_ && is_pending(*on_dpu_)) {
    if (marker_in_flight_ == nullptr && on_dpu_->pending()) hurry_receiver();
    return false;
  }
  if (!outcome_) {
    const bool lost = step_ != Step::kept && (!on_dpu_ || is_lost(*on_dpu_));
    outcome_ = lost ? Route::dpu_lost : Route::dpu;
    if (lost && !runtime.recovery->covers(id_))
      fail_with(error_code(runtime.session->failure().what()));
    if (lost && error() == MPI_SUCCESS) send_again();
  }
  if (marker_in_flight_ != nullptr && error() == MPI_SUCCESS) return false;
  end(*outcome_);
  return true;
}

void Sender::end(Route route) {
  Report& report = comm.runtime.report;
  report.count(Kind::send, form_, route);
  if (route == Route::dpu) {
    report.count_transfer(Kind::send, form_, transfer_.bytes, transfer_.bytes,
                          view_->packed() != nullptr);
  }
  budget_.reset();
  if (form_ != Form::persistent) view_.reset();
}

void Sender::hurry_receiver() {
  if (step_ == Step::posted) {
    ask_at_ = Clock::now() + patience_for(transfer_.bytes);
    step_ = Step::waiting;
  } else if (step_ == Step::waiting && Clock::now() >= ask_at_) {
    comm.runtime.session->inquire(*on_dpu_, /*withdraw=*/false);
    step_ = Step::asking;
  } else if (step_ == Step::asking && on_dpu_->match == client::Request::Match::unmatched) {
    step_ = Step::copied;
    copy_aside();
  }
}

// The session keeps the copy until the receiver has it. Our own run then ends as withdrawn.
void Sender::copy_aside() {
  Runtime& runtime = comm.runtime;
  try {
    const MessageView copy(transfer_, transfer_.bytes, Kind::send, to_, client::Starts::once,
                           MessageView::Copy::always, std::move(budget_));
    transfer_.read(copy.packed(), transfer_.bytes);
    runtime.session->start(*copy.part().operation, id_, client::Sending::replacement);
    if (!on_dpu_->confirmation) return;
    runtime.requests.add_to_background(std::make_shared<KeptSend>(
        comm, to_, id_, Letter(copy.shared_copy(), transfer_.bytes), on_dpu_->confirmation));
    on_dpu_->confirmation = nullptr;
    step_ = Step::kept;
  } catch (const std::exception& error) {
    if (runtime.recovery->absorbs(error, id_) || runtime.session->failed()) return;
    end_step(sformat("cannot buffer a send whose receiver is busy: {}", error.what()));
  }
}

void Sender::send_again() {
  const Letter letter(transfer_.bytes);
  transfer_.read(letter.bytes.get(), letter.length);
  comm.runtime.recovery->mail.send(to_, id_, letter);
}

MirroredSend::MirroredSend(const Transfer& transfer, SendMode mode) : Activity(*transfer.comm) {
  Region region = transfer.region(transfer.bytes);
  region.is_read = true;
  mirror_.emplace(region, transfer.device_allocation().value()).load();
  Transfer copy = transfer;
  copy.buffer = mirror_->base();
  begin();
  const int result = send_on_host(copy, copy.type->handle(), mode, &request_);
  if (result != MPI_SUCCESS) fail_with(result, /*raised=*/true);
}

int send_on_host(const Transfer& transfer, MPI_Datatype type, SendMode mode, MPI_Request* request) {
  auto* function = host.Isend;
  if (mode == SendMode::synchronous) function = host.Issend;
  if (mode == SendMode::buffered) function = host.Ibsend;
  if (mode == SendMode::ready) function = host.Irsend;
  Communicator& comm = *transfer.comm;
  const Elements elements(transfer.count, type);
  const std::lock_guard lock(comm.mutex);
  const int result =
      function(transfer.buffer, elements.count, elements.type, transfer.envelope.peer,
               transfer.envelope.tag, comm.handle(), request);
  if (result == MPI_SUCCESS) comm.sent.count(transfer.envelope);
  return result;
}

}  // namespace dpuo::mpi
