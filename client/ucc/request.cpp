#include "client/ucc/request.hpp"

#include "client/api/describe.hpp"

namespace dpuo::ucc {

Request::Request(Team& team, uint64_t sequence, const CollArgs& args, Offload offload)
    : context(team.context),
      kind_(offload.description.operation.kind),
      id_{team.group.id, sequence},
      is_persistent_(args.has(CollArgs::kPersistent)),
      callback_((args.mask & CollArgs::kHasCallback) != 0 ? args.callback : Callback{}),
      small_blocks_(std::move(offload.small_blocks)) {
  if (args.has(CollArgs::kTimeout)) timeout_.emplace(args.timeout);
  client::require_buffers(offload.description);
  prepared_ =
      context->session->prepare(&team.group, std::move(offload.description),
                                is_persistent_ ? client::Starts::many : client::Starts::once);
}

Request::~Request() {
  if (in_ucc_ != nullptr) own->collective_finalize(in_ucc_);
}

Status Request::init_small_blocks(void* team_handle) {
  if (!small_blocks_) return Status::ok;
  RequestHead* made = nullptr;
  const Status status = own->collective_init(&small_blocks_->call.args, &made, team_handle);
  if (status == Status::ok) in_ucc_ = made;
  return status;
}

Status Request::post() {
  const Status last = status_of(head);
  if (last != Status::initialized && (last != Status::ok || !is_persistent_))
    return Status::invalid;
  on_dpu_ = context->session->start(*prepared_, id_);
  ++id_.round;
  if (timeout_) posted_ = Clock::now();
  context->count(kind_, true);
  head.status = Status::in_progress;
  // If this fails, the DPU still has the buffers, so the error comes with the completion.
  if (in_ucc_ != nullptr) ucc_post_ = own->collective_post(in_ucc_);
  context->watch(shared_from_this());
  return Status::ok;
}

void Request::keep_time() {
  if (!timeout_ || !on_dpu_->pending() || !(Clock::now() - posted_ > *timeout_)) return;
  timed_out_ = true;
  context->session->give_up(
      sformat("a UCC {} passed its time-out of {} s", name_of(kind_), timeout_->count()));
}

bool Request::has_ended() const {
  if (on_dpu_->pending()) return false;
  return in_ucc_ == nullptr || ucc_post_ != Status::ok ||
         status_of(*in_ucc_) != Status::in_progress;
}

void Request::complete() {
  Status status = in_ucc_ != nullptr && ucc_post_ == Status::ok ? status_of(*in_ucc_) : ucc_post_;
  if (on_dpu_->state == client::Request::State::lost) {
    status = context->fail_with(context->session->failure().what());
    if (timed_out_) status = Status::timed_out;
  }
  if (!is_persistent_) prepared_.reset();  // the caller may free the buffers before the request
  std::atomic_ref(head.status).store(status, std::memory_order_release);
  if (callback_.function != nullptr) callback_.function(callback_.data, status);
}

}  // namespace dpuo::ucc
