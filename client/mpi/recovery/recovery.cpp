#include "client/mpi/recovery/recovery.hpp"

#include <climits>

#include "common/operation/disagreement.hpp"
#include "common/sys/log.hpp"

namespace dpuo::mpi {
namespace {

// One byte for each other rank that `blocks` names.
BlockList token_for_peers_of(const BlockList& blocks, uint32_t rank) {
  std::vector<Block> tokens;
  for (const Block& block : blocks.blocks()) {
    if (block.peer == rank || (!tokens.empty() && tokens.back().peer == block.peer)) continue;
    tokens.push_back({block.peer, 0, 1});
  }
  return BlockList(std::move(tokens));
}

// Each receiver answers its senders. Where blocks are relayed, all ranks answer all.
Operation confirmation_of(const Operation& operation, uint32_t rank) {
  const Traits& traits = operation.traits();
  if (traits.algorithm == Algorithm::message) {
    return {.kind = operation.kind == Kind::send ? Kind::recv : Kind::send, .root = operation.root};
  }
  if (traits.sizes != Sizes::pairwise) {
    const BlockList token({{rank, 0, 1}});
    return {.kind = Kind::allreduce, .send = token, .recv = token, .op = ReduceOp::bor};
  }
  const bool swaps = operation.in_place && traits.in_place == InPlace::swap;
  return {Kind::neighbor_alltoallv, token_for_peers_of(operation.recv, rank),
          token_for_peers_of(swaps ? operation.recv : operation.send, rank)};
}

}  // namespace

Recovery::Recovery(client::Session& session, MPI_Comm world, bool promised, bool threaded)
    : mail(world, threaded), session_(session), world_(world), promised_(promised) {
  if (promised_) session_.outlive_silence();
}

bool Recovery::take_over() {
  if (taken_over_) return true;
  if (!promised_ && !is_disagreement(session_.failure().what())) return false;
  if (!taken_over_.exchange(true) && session_.rank() == 0) warn();
  return true;
}

void Recovery::warn() const {
  tell_user(sformat("warning: the hosts do all communication from here on: {}",
                    session_.failure().what()));
}

bool Recovery::has_taken_over_by_now() {
  if (promised_) session_.progress();
  return has_taken_over();
}

bool Recovery::covers(const OperationId& id) {
  if (!session_.failed()) return false;
  // Without confirmations, a rank may have ended its part of that one.
  return (promised_ || !is_disagreement_about(session_.failure().what(), id)) && take_over();
}

bool Recovery::absorbs(const std::exception& error, const OperationId& id) {
  if (promised_) session_.give_up(error.what());
  return covers(id);
}

DpuPart Recovery::prepare(client::Group* group, const client::Description& description,
                          client::Starts starts, std::shared_ptr<const void> owner) {
  DpuPart part{session_.prepare(group, description, starts, std::move(owner))};
  if (!promised_) return part;
  const uint32_t rank = group != nullptr ? group->rank : session_.rank();
  part.confirmation = session_.prepare(
      group, {confirmation_of(description.operation, rank), token_.data(), &token_[1]}, starts);
  return part;
}

client::RequestPtr Recovery::start(const DpuPart& part, const OperationId& id) {
  return part.confirmation ? session_.start_confirmed(*part.operation, *part.confirmation, id)
                           : session_.start(*part.operation, id);
}

void Recovery::fail_without(uint32_t rank) const {
  fail(Errc::closed, "{}; and rank {} has not sent its data through the host MPI within {} minutes",
       session_.failure().what(), rank, kPatience.count());
}

void Recovery::finish() {
  while (!mail.drain()) session_.progress();
  const int own = taken_over_ ? static_cast<int>(session_.rank()) : INT_MAX;
  int first_to_know = INT_MAX;
  MPI_Request all_here = MPI_REQUEST_NULL;
  check(host.Iallreduce(&own, &first_to_know, 1, MPI_INT, MPI_MIN, world_, &all_here),
        "MPI_Iallreduce");
  for (int done = 0; !mail.drain() || done == 0;) {
    session_.progress();
    check(host.Test(&all_here, &done, MPI_STATUS_IGNORE), "MPI_Test");
  }
  if (first_to_know != 0 && first_to_know == static_cast<int>(session_.rank())) warn();
}

}  // namespace dpuo::mpi
