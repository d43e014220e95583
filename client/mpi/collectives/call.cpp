#include "client/mpi/collectives/call.hpp"

#include <algorithm>

#include "client/mpi/collectives/edge_order.hpp"
#include "client/mpi/collectives/reduction.hpp"
#include "client/mpi/report/timed_call.hpp"

namespace dpuo::mpi {
namespace {

void assign_blocks(Buffer& buffer, Shape shape, const Call& call, Communicator& comm, bool sends) {
  buffer.shape = shape;
  buffer.is_used = is_used(shape, comm.rank() == call.root);
  if (!buffer.is_used || buffer.base == MPI_IN_PLACE) return;
  if (is_by_rank(shape)) {
    buffer.blocks = comm.size();
  } else if (shape == Shape::each_neighbor || shape == Shape::one_for_neighbors) {
    const Neighbors& neighbors = comm.neighbors();
    const std::vector<int>& peers = sends ? neighbors.destinations : neighbors.sources;
    buffer.blocks = static_cast<int>(peers.size());
    buffer.peers = peers.data();
  } else {
    buffer.blocks = 1;
    buffer.only_peer = call.traits().rooted ? call.root : comm.rank();
  }
}

// Returns false for a use of MPI_IN_PLACE that the host MPI should refuse.
bool assign_roles(Call& call, Communicator& comm) {
  const Traits& traits = call.traits();
  // Here the one array of counts describes the input, and its own entry the result.
  const bool result_is_a_share = traits.reduces && traits.send == Shape::each_rank;
  if (result_is_a_share && call.send.counts.exists()) {
    if (call.send.counts.data() == nullptr) return false;
    call.recv.count = call.send.counts[comm.rank()];
  }
  assign_blocks(call.send, traits.send, call, comm, true);
  assign_blocks(call.recv, traits.recv, call, comm, false);
  call.send.is_read = true;
  call.recv.is_written = true;
  if (!call.is_in_place()) return true;

  const Buffer& absent = traits.send == Shape::each_rank_at_root ? call.recv : call.send;
  if (traits.in_place == InPlace::never || (traits.rooted && comm.rank() != call.root) ||
      absent.base != MPI_IN_PLACE || call.send.base == call.recv.base) {
    return false;
  }
  if (result_is_a_share) {
    call.recv.counts = call.send.counts;
    call.recv.shape = Shape::each_rank;
    call.recv.blocks = comm.size();
  }
  call.recv.is_read = call.send.base == MPI_IN_PLACE;
  return true;
}

// Negative for arguments that the host MPI should refuse.
int64_t bytes_of(const Buffer& buffer, int block, Datatypes& datatypes) {
  const int64_t count = buffer.count_of(block);
  if (count <= 0) return count;
  const Datatype* type = datatypes.find(buffer.type_of(block));
  int64_t bytes = 0;
  if (type == nullptr || __builtin_mul_overflow(count, type->size, &bytes)) return -1;
  return bytes != 0 && buffer.base == nullptr && type->first_byte == 0 &&
                 !buffer.displacements.exists()
             ? -1
             : bytes;
}

int64_t largest_block(const Buffer& buffer, Datatypes& datatypes) {
  if (buffer.blocks == 0) return 0;
  if (buffer.lacks_an_array()) return -1;
  int64_t largest = 0;
  for (int block = 0; block < (buffer.counts.exists() ? buffer.blocks : 1); ++block) {
    const int64_t bytes = bytes_of(buffer, block, datatypes);
    if (bytes < 0) return -1;
    largest = std::max(largest, bytes);
  }
  return largest;
}

bool has_large_block(const Call& call, Communicator& comm, uint64_t largest) {
  const Traits& traits = call.traits();
  if (!is_large(comm.runtime.rules, traits, largest,
                [&] { return comm.placement().most_blocks(); })) {
    return false;
  }
  if (traits.sizes != Sizes::pairwise) return true;
  for (const Buffer* buffer : {&call.send, &call.recv}) {
    for (int block = 0; block < buffer->blocks; ++block) {
      if (buffer->peer_of(block) != comm.rank() && is_large_block(call, comm, *buffer, block)) {
        return true;
      }
    }
  }
  return false;
}

// Whether the rank's own block lies in both buffers, where the host MPI refuses that.
bool is_aliased(const Call& call, Communicator& comm) {
  const Buffer& send = call.send;
  const Buffer& recv = call.recv;
  const Traits& traits = call.traits();
  if (send.blocks == 0 || recv.blocks == 0 || recv.peers != nullptr || send.base == MPI_BOTTOM) {
    return false;
  }
  if (traits.reduces) return send.base == recv.base && recv.count != 0;
  if (!comm.runtime.facts.refuses_aliased_blocks) return false;
  if (send.counts.exists() && recv.counts.exists()) {
    return send.base == recv.base && send.counts.data() == recv.counts.data() &&
           send.type == recv.type && send.types == recv.types;
  }
  const auto own_block = [&](const Buffer& buffer) {
    const int block = is_by_rank(buffer.shape) ? comm.rank() : 0;
    if (buffer.count_of(block) == 0) return static_cast<char*>(nullptr);
    const Datatype& type = *call.datatypes->find(buffer.type);
    return address_at(buffer.base, buffer.offset_of(block, type.extent));
  };
  return send.type == recv.type && own_block(send) != nullptr && own_block(send) == own_block(recv);
}

Route route_of_unknown(MPI_Comm comm) {
  if (comm == MPI_COMM_NULL) return Route::invalid;
  int is_inter = 0;
  PMPI_Comm_test_inter(comm, &is_inter);
  if (is_inter != 0) return Route::inter_communicator;
  return size_of(comm) == 1 ? Route::single_rank : Route::unknown_communicator;
}

bool reduces_floats(const Call& call) {
  const std::optional<Element> element = to_element(call.recv.type, call.op);
  return element == Element::f32 || element == Element::f64 || element == Element::c32 ||
         element == Element::c64;
}

// Where all ranks know that it is in place. The DPU would need a copy of its small blocks, or one
// from which to do it again after a failure.
bool needs_copy_in_place(const Call& call, const Rules& rules) {
  const Traits& traits = call.traits();
  if (!call.is_in_place() || traits.rooted) return false;
  if (traits.in_place == InPlace::swap)
    return rules.must_survive || traits.sizes == Sizes::pairwise;
  return traits.in_place == InPlace::whole && rules.must_survive;
}

// Whether no rank can leave it before all have entered it.
bool synchronises(const Call& call, uint64_t largest) {
  if (call.form != Form::blocking || largest == 0) return false;
  if (call.kind != Kind::allgatherv)
    return call.traits().sizes == Sizes::equal && !call.traits().rooted;
  for (int block = 0; block < call.recv.blocks; ++block) {
    if (call.recv.count_of(block) == 0) return false;
  }
  return true;
}

Route route_by_rules(const Call& call, Communicator& comm, uint64_t largest, bool is_large) {
  const Runtime& runtime = comm.runtime;
  policy::CollectiveFacts facts{call.form, comm.size(), is_large};
  if (is_large) facts.is_one_host = comm.placement().is_one_host();
  if (is_large && call.traits().reduces) {
    facts.knows_operation = to_operation(call.op).has_value();
    facts.knows_datatype = to_element(call.recv.type, call.op).has_value();
    facts.reduces_floats = reduces_floats(call);
    const auto forecast = policy::forecast_for(runtime.profile, {call.kind, call.form, largest});
    facts.profile_favours_dpu = forecast && forecast->favours_dpu;
  }
  const Route route = route_collective(runtime.rules, facts);
  const bool suits_dpu = route == Route::dpu || route == Route::advising;
  // Open MPI's returns at once if either count is 0, so it cannot be split.
  if (suits_dpu && call.kind == Kind::neighbor_allgather && call.form == Form::blocking)
    return Route::never;
  return suits_dpu && needs_copy_in_place(call, runtime.rules) ? Route::in_place : route;
}

// What the communicator's table makes of a call that some rank may give to the DPU.
void consult_table(Choice& choice, const Call& call, uint64_t largest) {
  Communicator& comm = *choice.comm;
  const Runtime& runtime = comm.runtime;
  if (!runtime.rules.adapts && !runtime.rules.must_survive) return;
  // A split request's host part cannot grow, and threads may start one in the midst of a review.
  const bool is_fixed =
      call.form == Form::persistent && (choice.is_split || runtime.facts.threaded);
  const policy::SeriesKey key(call.kind, is_fixed ? Form::non_blocking : call.form,
                              choice.is_split ? 0 : largest);
  policy::Series& series = comm.routes.note_call(key);
  choice.key = key;
  choice.bytes = largest;
  choice.follows_table = call.form == Form::persistent && !is_fixed;
  if (runtime.rules.adapts && !(call.traits().reduces && reduces_floats(call)))
    choice.series = &series;
  if (choice.series != nullptr && choice.route == Route::dpu)
    comm.runtime.counters.keep(key, series);
  const Route now = route_in_table(choice);
  if (now == Route::dpu || choice.follows_table) return;
  choice.is_split = false;
  if (choice.route == Route::dpu) choice.route = now;
}

}  // namespace

Route route_in_table(const Choice& choice) {
  if (choice.comm->routes.is_dpu_lost()) return Route::dpu_lost;
  return choice.series == nullptr || choice.series->on_dpu() ? Route::dpu : Route::slower;
}

SamplePtr sample_of(const Choice& choice) {
  if (choice.series == nullptr || (choice.route != Route::dpu && choice.route != Route::slower))
    return nullptr;
  return std::make_unique<Sample>(choice.comm->keep(), *choice.series, *choice.key, choice.bytes);
}

void review_routes(Communicator& comm) {
  Runtime& runtime = comm.runtime;
  policy::RouteTable::Sheet sheet;
  {
    const std::lock_guard lock(runtime.mutex);
    if (!comm.routes.is_review_due()) return;
    sheet = comm.routes.fill_sheet(runtime.dpu->is_standing_in());
  }
  check(host.Allreduce(MPI_IN_PLACE, sheet.data(), sheet.size(), MPI_UINT64_T, MPI_SUM,
                       comm.handle()),
        "MPI_Allreduce");
  const std::lock_guard lock(runtime.mutex);
  comm.routes.review(sheet, comm.size());
  for (const auto& [key, series] : comm.routes.all()) {
    if (runtime.counters.lessons.contains(key)) runtime.counters.keep(key, series);
  }
}

Traffic traffic_of(const Call& call, Communicator& comm, Route route) {
  const Traits& traits = call.traits();
  Datatypes& datatypes = *call.datatypes;
  const policy::Placement& placement = comm.placement();
  const int rank = comm.rank();
  Traffic traffic{route,
                  static_cast<uint64_t>(std::max(largest_block(call.send, datatypes),
                                                 largest_block(call.recv, datatypes))),
                  placement.ranks_elsewhere(rank) != 0};
  const Buffer& input = call.send.base == MPI_IN_PLACE ? call.recv : call.send;
  if (!call.send.is_used || input.blocks == 0) return traffic;
  if (traits.sends_all_to_each()) {
    const int own = is_by_rank(input.shape) ? rank : 0;
    traffic.sent_by_route = bytes_of(input, own, datatypes) * placement.ranks_elsewhere(rank);
  } else if (is_by_rank(traits.send) && !input.counts.exists()) {
    traffic.sent_by_route = bytes_of(input, 0, datatypes) * placement.ranks_elsewhere(rank);
  } else if (!(call.is_in_place() && traits.recv == Shape::each_rank_at_root)) {
    for (int block = 0; block < input.blocks; ++block) {
      const int peer = input.peer_of(block);
      if (peer == MPI_PROC_NULL || placement.share_a_host(rank, peer)) continue;
      const bool stays =
          traits.sizes == Sizes::pairwise && !is_large_block(call, comm, input, block);
      (stays ? traffic.sent_small : traffic.sent_by_route) += bytes_of(input, block, datatypes);
    }
  }
  return traffic;
}

bool is_large_block(const Call& call, Communicator& comm, const Buffer& buffer, int block) {
  const int peer = buffer.peer_of(block);
  // A buffer with one count for all its blocks cannot leave some of them to the host.
  if (peer == MPI_PROC_NULL && buffer.counts.exists()) return false;
  return is_large(comm.runtime.rules, call.traits(), bytes_of(buffer, block, *call.datatypes),
                  [&] { return comm.placement().blocks_between(comm.rank(), peer); });
}

Choice choose_route(Call& call) {
  Communicator* comm = Communicator::find(call.comm);
  if (comm == nullptr) return {route_of_unknown(call.comm)};
  const uint64_t sequence = comm->next_sequence();
  const auto invalid = [&] {
    comm->ledger->settle(sequence);
    return Choice{.route = Route::invalid, .sequence = sequence, .refusable_on = comm};
  };
  const Traits& traits = call.traits();
  if (!comm->has(call.root) || (traits.recv == Shape::each_neighbor && !comm->neighbors().exist) ||
      !assign_roles(call, *comm)) {
    return invalid();
  }
  const int64_t send = largest_block(call.send, *call.datatypes);
  const int64_t recv = largest_block(call.recv, *call.datatypes);
  if (send < 0 || recv < 0) return invalid();

  const uint64_t largest = std::max(send, recv);
  const Route route = route_by_rules(call, *comm, largest, has_large_block(call, *comm, largest));
  const bool sizes_differ = traits.sizes == Sizes::equal && call.send.blocks != 0 &&
                            call.recv.blocks != 0 && send != recv;
  if (route == Route::dpu && (sizes_differ || is_aliased(call, *comm))) return invalid();
  if (observer != nullptr) TimedCall::describe(traffic_of(call, *comm, route));

  Choice choice{route, comm, sequence};
  choice.synchronises = synchronises(call, largest);
  // A rank with only small blocks must know what the rules make of those with large ones.
  choice.is_split =
      traits.sizes == Sizes::pairwise &&
      (route == Route::dpu ||
       (route == Route::small && route_by_rules(call, *comm, largest, true) == Route::dpu));
  if (route == Route::dpu || choice.is_split) consult_table(choice, call, largest);
  if (choice.route != Route::dpu) {
    comm->ledger->settle(sequence);
  } else if (traits.send == Shape::each_neighbor && comm->neighbors().repeats_a_source) {
    call.recv.order = edge_order_of_host(call.kind, call.form, comm->neighbors().on_grid);
  }
  return choice;
}

}  // namespace dpuo::mpi
