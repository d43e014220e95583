#include "client/mpi/policy/call.hpp"

#include <algorithm>

#include "client/mpi/policy/reduction.hpp"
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
  if (traits.reduces) return send.base == recv.base;
  if (!comm.runtime.facts.refuses_aliased_blocks) return false;
  if (send.counts.exists() && recv.counts.exists()) {
    return send.base == recv.base && send.counts.data() == recv.counts.data() &&
           send.type == recv.type && send.types == recv.types;
  }
  const auto own_block = [&](const Buffer& buffer) {
    const int block = is_by_rank(buffer.shape) ? comm.rank() : 0;
    if (buffer.count_of(block) == 0) return static_cast<char*>(nullptr);
    const Datatype& type = *comm.runtime.datatypes.find(buffer.type);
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

// What a failure makes of a call, alike on all ranks.
void reconsider(Choice& choice) {
  Communicator& comm = *choice.comm;
  // A pairwise kind stays split, since ranks with small blocks may never hear of a failure.
  if (choice.route == Route::dpu && !choice.is_split &&
      comm.handover.gives_to_host(choice.sequence)) {
    choice.route = Route::dpu_lost;
  }
}

}  // namespace

Traffic traffic_of(const Call& call, Communicator& comm, Route route) {
  const Traits& traits = call.traits();
  Datatypes& datatypes = comm.runtime.datatypes;
  const Placement& placement = comm.placement();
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
  return is_large(comm.runtime.rules, call.traits(),
                  bytes_of(buffer, block, comm.runtime.datatypes),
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
  const int64_t send = largest_block(call.send, comm->runtime.datatypes);
  const int64_t recv = largest_block(call.recv, comm->runtime.datatypes);
  if (send < 0 || recv < 0) return invalid();

  CollectiveFacts facts{call.form, comm->size(),
                        has_large_block(call, *comm, std::max(send, recv))};
  if (facts.has_large_block && traits.reduces) {
    facts.knows_operation = to_operation(call.op).has_value();
    facts.knows_datatype = to_element(call.recv.type, call.op).has_value();
  }
  const Rules& rules = comm->runtime.rules;
  const Route route = route_collective(rules, facts);
  const bool sizes_differ = traits.sizes == Sizes::equal && call.send.blocks != 0 &&
                            call.recv.blocks != 0 && send != recv;
  if (route == Route::dpu && (sizes_differ || is_aliased(call, *comm))) return invalid();
  if (observer != nullptr) TimedCall::describe(traffic_of(call, *comm, route));

  Choice choice{route, comm, sequence};
  choice.is_split = traits.sizes == Sizes::pairwise && !rules.advises &&
                    (call.form != Form::blocking || rules.blocking) &&
                    (route == Route::dpu || route == Route::small);
  reconsider(choice);
  if (choice.route != Route::dpu) {
    comm->ledger->settle(sequence);
  } else if (traits.send == Shape::each_neighbor && comm->neighbors().repeats_a_source) {
    call.recv.order =
        edge_order_of_host(comm->runtime.self, call.kind, call.form, comm->neighbors().on_grid);
  }
  return choice;
}

}  // namespace dpuo::mpi
