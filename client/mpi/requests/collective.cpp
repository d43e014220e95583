#include "client/mpi/requests/collective.hpp"

#include "client/mpi/buffers/message_view.hpp"
#include "client/mpi/policy/reduction.hpp"
#include "client/mpi/requests/errors.hpp"
#include "common/sys/log.hpp"

namespace dpuo::mpi {
namespace {

// How long the host's part may go on after the DPU's has failed. It cannot be cancelled.
constexpr std::chrono::seconds kHostGrace{1};

}  // namespace

bool can_pass_on(const Call& call, const Choice& choice) {
  if (choice.route == Route::dpu) return false;
  if (choice.comm == nullptr) return true;
  // It would not match what ranks with large blocks call; see SmallBlocks.
  if (choice.is_split && call.traits().is_all_to_all() && call.is_in_place()) return false;
  Runtime& runtime = choice.comm->runtime;
  return !runtime.may_need_mirror() ||
         (!device_allocation_of(region_of(call.send, runtime.datatypes)) &&
          !device_allocation_of(region_of(call.recv, runtime.datatypes)));
}

Collective::Collective(const Call& call, const Choice& choice)
    : Activity(*choice.comm),
      call_(call),
      planned_(choice.route),
      route_(choice.route),
      has_host_part_(route_ != Route::dpu || choice.is_split),
      id_{0, choice.sequence},
      handover_(comm, choice.sequence) {
  if (route_ == Route::dpu) {
    id_.group = comm.group().id;
    sent_to_other_nodes_ = traffic_of(call, comm, route_).sent_by_route;
    try {
      prepare_in_place_or_copied([this](bool copies) { prepare_dpu_part(copies); });
    } catch (const std::exception& error) {
      if (!description_ || !comm.runtime.recovery->absorbs(error, id_)) throw;
    }
    comm.ledger->add_offloaded(id_.sequence, {description_, &description_->operation});
    comm.ledger->settle(id_.sequence);
  } else if (!comm.runtime.facts.takes_device_memory) {
    mirror_device_buffers(false);
  }
  if (choice.is_split) small_blocks_.emplace(call_, comm, route_ == Route::dpu);
}

void Collective::mirror_device_buffers(bool gpu_direct) {
  on_device_ = false;
  if (!cuda::is_loaded()) return;
  const auto mirror_if_needed = [&](Buffer& buffer, std::optional<Mirror>& mirror) {
    const Region region = region_of(buffer, comm.runtime.datatypes);
    const std::optional<cuda::Allocation> allocation = device_allocation_of(region);
    if (!allocation) return;
    if (gpu_direct && suits_gpu_direct(region, *allocation)) {
      on_device_ = true;
    } else {
      buffer.base = mirror.emplace(region, *allocation).base();
    }
  };
  mirror_if_needed(call_.send, send_mirror_);
  mirror_if_needed(call_.recv, recv_mirror_);
}

void Collective::prepare_dpu_part(bool copies) {
  client::Session& session = *comm.runtime.session;
  Datatypes& datatypes = comm.runtime.datatypes;
  const Traits& traits = call_.traits();
  const bool through_copy = call_.is_in_place() && traits.in_place == InPlace::through_copy;
  description_.reset();
  // A Redo needs host memory.
  mirror_device_buffers(!copies && !has_host_part_ && !through_copy &&
                        session.reaches_device_memory() && !comm.runtime.recovery->is_promised());

  const auto dpu_region_of = [&](const Buffer& buffer) {
    return region_of(buffer, datatypes, [&](int block) {
      return !has_host_part_ || is_large_block(call_, comm, buffer, block);
    });
  };
  Region from = dpu_region_of(call_.send);
  Region to = dpu_region_of(call_.recv);
  if (through_copy) {
    from = std::exchange(to, {.base = to.base, .is_written = true});
    from.is_written = false;
    const int64_t share = call_.recv.count;
    if (share != 0) to.pieces.emplace_back(comm.rank(), 0, share, *from.pieces.front().type);
  }
  dpu_bytes_ = from.bytes() + to.bytes();
  send_.emplace(std::move(from), session, copies);
  recv_.emplace(std::move(to), session, copies || through_copy);

  client::Description description{
      {call_.kind, send_->blocks(), recv_->blocks(), static_cast<uint32_t>(call_.root)},
      send_->base(),
      recv_->base(),
      !on_device_};
  Operation& operation = description.operation;
  if (traits.reduces) {
    operation.type = to_element(call_.recv.type, call_.op).value();
    operation.op = to_operation(call_.op).value();
  }
  if (call_.is_in_place() && !through_copy && make_in_place(operation, comm.rank())) {
    description.send = description.recv;
  }
  description_ = std::make_shared<client::Description>(std::move(description));
  dpu_part_ = comm.runtime.recovery->prepare(
      &comm.group(), *description_,
      call_.form == Form::persistent ? client::Starts::many : client::Starts::once);
}

// Also fills every copy, before the DPU can overwrite what is in place.
void Collective::start_dpu_part() {
  if (send_mirror_) send_mirror_->load();
  if (recv_mirror_) recv_mirror_->load();
  if (small_blocks_) small_blocks_->load();
  host_deadline_ = Deadline::never();
  if (route_ != Route::dpu) return begin();

  Recovery& recovery = *comm.runtime.recovery;
  send_->load();
  recv_->load();
  id_.round = starts_++;
  stall_clock_ = {};
  try {
    if (recovery.has_taken_over_by_now() && recovery.covers(id_)) {
      begin_redo(Redo::Reached::nothing);
      return begin();
    }
    if (recovery.is_promised() && overwrites_input(description_->operation)) {
      saved_input_ = copy_input(*description_);
    }
    on_dpu_ = recovery.start(dpu_part_, id_);
  } catch (const std::exception& error) {
    if (!recovery.absorbs(error, id_)) throw;
    begin_redo(Redo::Reached::nothing);
  }
  begin();
}

void Collective::begin_redo(Redo::Reached reached) {
  if (on_device_) throw Error(comm.runtime.session->failure());
  if (call_.traits().sizes != Sizes::pairwise) {
    const bool persistent = call_.form == Form::persistent;
    (persistent ? handover_ : comm.handover).announce(persistent ? starts_ : comm.collectives());
  }
  redo_.emplace(comm, *description_, id_, Redo::Arithmetic{call_.recv.type, call_.op},
                saved_input_ ? *saved_input_ : copy_input(*description_), reached);
}

void Collective::note_host_result(int result) {
  if (result == MPI_SUCCESS) return;
  fail_with(result, /*raised=*/true);
  on_host_ = MPI_REQUEST_NULL;
}

void Collective::post(const HostCall& on_host) {
  start_dpu_part();
  if (has_host_part_) note_host_result(on_host(call_.send, call_.recv, &on_host_));
}

int Collective::init(const HostCall& on_host, MPI_Request* request) {
  const int result = on_host(call_.send, call_.recv, request);
  persistent_ = *request;
  return result;
}

void Collective::start() {
  const bool handed_over =
      planned_ == Route::dpu && !has_host_part_ && handover_.gives_to_host(starts_);
  route_ = handed_over ? Route::dpu_lost : planned_;
  start_dpu_part();
  if (!has_host_part_ && !handed_over) return;
  on_host_ = persistent_;
  note_host_result(host.Start(&on_host_));
}

void Collective::advance_dpu_part() {
  Runtime& runtime = comm.runtime;
  if (is_pending(*on_dpu_)) runtime.session->progress();
  if (on_dpu_->pending()) return look_into_stall();
  if (is_pending(*on_dpu_)) return;
  const client::RequestPtr run = std::exchange(on_dpu_, nullptr);
  if (!is_lost(*run)) return;
  if (runtime.recovery->covers(id_) && !on_device_) {
    const bool has_result = run->state == client::Request::State::done;
    return begin_redo(has_result ? Redo::Reached::result : Redo::Reached::post);
  }
  fail_with(error_code(runtime.session->failure().what()));
  host_deadline_ = kHostGrace;
}

void Collective::look_into_stall() {
  Stalls& stalls = *comm.runtime.stalls;
  const Operation& operation = description_->operation;
  const client::Group& group = comm.group();
  for (const uint32_t peer : stall_clock_.due(operation, group.rank, group.members.size())) {
    const auto [sends, receives] = bytes_with(operation, peer);
    stalls.ask(group.members[peer], {comm.tag(), id_.sequence, group.rank, sends, receives});
  }
  if (!stall_clock_.has_asked()) return;
  const std::optional<uint32_t> objector = stalls.take_objector(comm.tag(), id_.sequence);
  if (!objector) return;
  const std::string cause = sformat(
      "ranks {} and {} give different sizes to a communicator's collective number {}, {}, and only "
      "one of them is large enough for the DPU",
      comm.runtime.session->rank(), *objector, id_.sequence + 1, name_of(call_.kind));
  // The host MPI's call would come too late for any other, or out of order.
  const bool needs_root_alone =
      call_.kind == Kind::bcast || call_.kind == Kind::gather || call_.kind == Kind::scatter;
  if (!needs_root_alone || *objector != group.members[operation.root] ||
      call_.form == Form::persistent || comm.collectives() != id_.sequence + 1 ||
      comm.handle() == MPI_COMM_NULL) {
    end_step(cause);
  }
  static std::atomic_flag warned;
  if (!warned.test_and_set())
    tell_user(sformat("warning: {}; that costs seconds each time", cause));
  follow_root_to_host();
}

// The DPU's request stays pending, but without its root it never moves a byte.
void Collective::follow_root_to_host() {
  on_dpu_ = nullptr;
  route_ = Route::small;
  const Region& region = (call_.kind == Kind::gather ? send_ : recv_)->region();
  const Elements own(region.pieces.front().count, region.pieces.front().type->handle());
  const auto call = [&](auto blocking, auto non_blocking, auto... buffers) {
    note_host_result(call_.form == Form::blocking
                         ? blocking(buffers..., call_.root, comm.handle())
                         : non_blocking(buffers..., call_.root, comm.handle(), &on_host_));
  };
  if (call_.kind == Kind::bcast) {
    call(host.Bcast, host.Ibcast, region.base, own.count, own.type);
  } else if (call_.kind == Kind::gather) {
    call(host.Gather, host.Igather, region.base, own.count, own.type, nullptr, 0, MPI_BYTE);
  } else {
    call(host.Scatter, host.Iscatter, nullptr, 0, MPI_BYTE, region.base, own.count, own.type);
  }
}

bool Collective::advance() {
  if (on_dpu_) advance_dpu_part();
  if (redo_ && !redo_->advance()) return false;
  if (on_host_ != MPI_REQUEST_NULL && test_host(on_host_)) on_host_ = MPI_REQUEST_NULL;
  if (on_host_ != MPI_REQUEST_NULL && host_deadline_.passed()) {
    end_step("ending the step, since the host MPI still holds the failed collective's buffers");
  }
  if (on_dpu_ || on_host_ != MPI_REQUEST_NULL) return false;

  if (call_.form != Form::persistent) dpu_part_ = {};
  if (redo_ && redo_->is_truncated()) fail_with(MPI_ERR_TRUNCATE);
  const bool lost = route_ == Route::dpu && (redo_ || error() != MPI_SUCCESS);
  redo_.reset();
  saved_input_.reset();
  Report& report = comm.runtime.report;
  report.count(call_.kind, call_.form, lost ? Route::dpu_lost : route_);
  if (error() != MPI_SUCCESS) return true;
  if (route_ == Route::dpu && !lost) {
    report.count_transfer(call_.kind, call_.form, dpu_bytes_, sent_to_other_nodes_,
                          send_->packed() || recv_->packed() || send_mirror_ || recv_mirror_);
  }
  if (route_ == Route::dpu) recv_->deliver();
  if (recv_mirror_) recv_mirror_->deliver();
  return true;
}

}  // namespace dpuo::mpi
