#include "client/mpi/collectives/collective.hpp"

#include "client/mpi/collectives/reduction.hpp"
#include "client/mpi/core/errors.hpp"
#include "common/sys/log.hpp"

namespace dpuo::mpi {
namespace {

// How long the host's part may go on after the DPU's has failed. It cannot be cancelled.
constexpr std::chrono::seconds kHostGrace{1};

bool may_need_mirror(const Runtime& runtime) {
  return !runtime.rules.advises && !runtime.facts.takes_device_memory && cuda::is_loaded();
}

void mirror_if_on_device(Buffer& buffer, Datatypes& datatypes, std::optional<Mirror>& mirror) {
  const Region region = region_of(buffer, datatypes);
  if (const auto allocation = device_allocation_of(region)) {
    buffer.base = mirror.emplace(region, *allocation).base();
  }
}

}  // namespace

bool can_pass_on(const Call& call, const Choice& choice) {
  if (choice.route == Route::dpu) return false;
  return choice.comm == nullptr || !may_need_mirror(choice.comm->runtime) ||
         (!device_allocation_of(region_of(call.send, *call.datatypes)) &&
          !device_allocation_of(region_of(call.recv, *call.datatypes)));
}

Collective::Collective(const Call& call, const Choice& choice)
    : Activity(*choice.comm), call_(call), choice_(choice), route_(choice.route) {
  const bool may_run_on_host =
      route_ != Route::dpu || choice.is_split || call.form == Form::persistent;
  if (may_run_on_host && may_need_mirror(comm.runtime)) {
    mirror_if_on_device(call_.send, *call.datatypes, send_mirror_);
    mirror_if_on_device(call_.recv, *call.datatypes, recv_mirror_);
  }
  if (route_ != Route::dpu) return;
  sent_to_other_nodes_ = traffic_of(call, comm, route_).sent_by_route;
  if (call.traits().reduces) element_ = to_element(call.recv.type, call.op);
  choose_regions();
  describe(dpu().reach());
  comm.ledger->add_offloaded(choice.sequence, {work_, &work_->description.operation});
  comm.ledger->settle(choice.sequence);
  if (choice.is_split) small_blocks_.emplace(call_, comm);
}

void Collective::choose_regions() {
  const auto dpu_region_of = [&](const Buffer& buffer) {
    return region_of(buffer, *call_.datatypes, [&](int block) {
      return !choice_.is_split || is_large_block(call_, comm, buffer, block);
    });
  };
  from_ = dpu_region_of(call_.send);
  to_ = dpu_region_of(call_.recv);
  is_in_place_ = call_.is_in_place();
  // Only this rank knows that these reductions are in place. The host MPI would need a copy too.
  const InPlace rule = call_.traits().in_place;
  if (!is_in_place_ || (rule != InPlace::through_copy &&
                        (rule != InPlace::whole || !comm.runtime.rules.must_survive))) {
    return;
  }
  is_in_place_ = false;
  from_ = std::exchange(to_, {.base = to_.base});
  if (call_.recv.count != 0)
    to_.pieces.emplace_back(comm.rank(), 0, call_.recv.count, *from_.pieces.front().type);
  result_.reset(new char[to_.bytes()]);
}

void Collective::describe(Dpu::Reach reach) {
  Region to = to_;
  if (result_) to.base = result_.get();
  View send(from_, reach);
  View recv(to, reach);
  client::Description description{
      {call_.kind, std::move(send.blocks), std::move(recv.blocks),
       static_cast<uint32_t>(call_.root)},
      send.base,
      recv.base,
      !send.served && !recv.served && !send.on_device && !recv.on_device,
      send.served,
      recv.served};
  Operation& operation = description.operation;
  if (element_) {
    operation.type = *element_;
    operation.op = to_operation(call_.op).value();
  }
  if (is_in_place_ && make_in_place(operation, comm.rank())) {
    description.send = description.recv;
    description.served_send = description.served_recv;
  }
  client::Group& group = comm.group();
  work_ =
      std::make_shared<Work>(Work{&group, std::move(description), {group.id, choice_.sequence}});
}

bool Collective::start() {
  if (send_mirror_) send_mirror_->load();
  if (recv_mirror_) recv_mirror_->load();
  route_ = choice_.follows_table ? route_in_table(choice_) : choice_.route;
  const uint64_t round = starts_++;
  if (choice_.follows_table) comm.routes.note_start(mix(choice_.sequence, mix(0, round)));
  if (route_ == Route::dpu) {
    bool is_first_try = true;
    on_dpu_ = start_within_reach(dpu(), [&](Dpu::Reach reach) -> const Work& {
      if (!std::exchange(is_first_try, false)) describe(reach);
      work_->id.round = round;
      return *work_;
    });
    stall_clock_ = {};
  }
  begin();
  host_deadline_ = Deadline::never();
  state_ = on_dpu_ ? State::on_dpu : State::on_host;
  return !on_dpu_ || choice_.is_split;
}

void Collective::host_part_posted(int result, MPI_Request request) {
  fail_with(result, /*raised=*/true);
  if (result == MPI_SUCCESS) await_host(request, call_.form == Form::persistent);
}

bool Collective::advance() {
  if (state_ == State::on_dpu) await_dpu();
  if (!test_host()) {
    if (!host_deadline_.passed()) return false;
    end_step("ending the step, since the host MPI still holds the failed collective's buffers");
  }
  if (state_ == State::on_dpu) return false;
  state_ = State::idle;
  deliver();
  return true;
}

void Collective::await_dpu() {
  const Run::State state = on_dpu_->state();
  if (state == Run::State::pending) return look_into_stall();
  const RunPtr run = std::move(on_dpu_);
  state_ = State::on_host;
  if (state == Run::State::lost || run->was_done_by_hosts()) route_ = Route::dpu_lost;
  if (state == Run::State::lost) {
    fail_as_lost();
    host_deadline_ = kHostGrace;
  } else if (run->was_truncated()) {
    fail_with(MPI_ERR_TRUNCATE);
  } else if (result_) {
    Packed(to_).write(0, {result_.get(), to_.bytes()});
  }
}

void Collective::deliver() {
  policy::Counters& counters = comm.runtime.counters;
  if (route_ == Route::dpu) {
    const client::Description& description = work_->description;
    const bool copied = description.served_send || description.served_recv || result_ ||
                        send_mirror_ || recv_mirror_;
    counters.count_transfer(call_.kind, call_.form, from_.bytes() + to_.bytes(),
                            sent_to_other_nodes_, copied);
  } else {
    counters.count(call_.kind, call_.form, route_);
  }
  if (recv_mirror_ && error() == MPI_SUCCESS) recv_mirror_->deliver();
}

void Collective::look_into_stall() {
  if (comm.runtime.stalls == nullptr) return;
  Stalls& stalls = *comm.runtime.stalls;
  const Operation& operation = work_->description.operation;
  const client::Group& group = comm.group();
  for (const uint32_t peer : stall_clock_.due(operation, group.rank, group.members.size())) {
    const auto [sends, receives] = bytes_with(operation, peer);
    stalls.ask(group.members[peer], {comm.tag(), choice_.sequence, group.rank, sends, receives});
  }
  if (!stall_clock_.has_asked()) return;
  const std::optional<uint32_t> objector = stalls.take_objector(comm.tag(), choice_.sequence);
  if (!objector) return;
  const std::string cause = sformat(
      "ranks {} and {} give different sizes to a communicator's collective number {}, {}, and only "
      "one of them is large enough for the DPU",
      comm.runtime.rank, *objector, choice_.sequence + 1, name_of(call_.kind));
  // The host MPI's call would come too late for any other, or out of order.
  const bool needs_root_alone =
      call_.kind == Kind::bcast || call_.kind == Kind::gather || call_.kind == Kind::scatter;
  if (!needs_root_alone || *objector != group.members[operation.root] ||
      call_.form == Form::persistent || comm.collectives() != choice_.sequence + 1 ||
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
  state_ = State::on_host;
  route_ = Route::small;
  if (choice_.key) comm.routes.take_back_call();
  const Region& region = call_.kind == Kind::gather ? from_ : to_;
  const Elements own(region.pieces.front().count, region.pieces.front().type->handle());
  const auto call = [&](auto blocking, auto non_blocking, auto... buffers) {
    MPI_Request request = MPI_REQUEST_NULL;
    const int result = call_.form == Form::blocking
                           ? blocking(buffers..., call_.root, comm.handle())
                           : non_blocking(buffers..., call_.root, comm.handle(), &request);
    host_part_posted(result, request);
  };
  if (call_.kind == Kind::bcast) {
    call(host.Bcast, host.Ibcast, region.base, own.count, own.type);
  } else if (call_.kind == Kind::gather) {
    call(host.Gather, host.Igather, region.base, own.count, own.type, nullptr, 0, MPI_BYTE);
  } else {
    call(host.Scatter, host.Iscatter, nullptr, 0, MPI_BYTE, region.base, own.count, own.type);
  }
}

}  // namespace dpuo::mpi
