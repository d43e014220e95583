#include "client/mpi/core/session_dpu.hpp"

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
  return {Kind::neighbor_alltoallv, token_for_peers_of(operation.recv, rank),
          token_for_peers_of(operation.send, rank)};
}

class SessionRun final : public Run {
 public:
  SessionRun(client::Session& session, client::RequestPtr request, const Operation& operation)
      : session_(session),
        request_(std::move(request)),
        peer_(operation.root),
        bytes_(operation.send.bytes()) {}

  State state() override { return request_->state; }
  State confirmation() override {
    return request_->confirmation ? request_->confirmation->state : request_->state;
  }
  void inquire(bool withdraw) override { session_.inquire(*request_, withdraw); }
  Match match() override { return request_->match; }

  void replace(std::shared_ptr<char[]> copy) override {
    const client::Description description =
        client::describe_message(Kind::send, peer_, copy.get(), BlockList({{0, 0, bytes_}}));
    try {
      session_.start(*session_.prepare(nullptr, description, client::Starts::once, std::move(copy)),
                     request_->id, client::Sending::replacement);
    } catch (const Error& error) {
      session_.give_up(error.what());  // or the send might never end
    }
  }

 private:
  client::Session& session_;
  client::RequestPtr request_;
  uint32_t peer_;
  uint64_t bytes_;
};

}  // namespace

client::RequestPtr SessionDpu::post(const Work& work) {
  const auto prepared = session_.prepare(work.group, work.description, client::Starts::once);
  if (!confirms_) return session_.start(*prepared, work.id);
  const uint32_t rank = work.group != nullptr ? work.group->rank : session_.rank();
  const auto confirmation = session_.prepare(
      work.group, {confirmation_of(work.description.operation, rank), token_.data(), &token_[1]},
      client::Starts::once);
  return session_.start_confirmed(*prepared, *confirmation, work.id);
}

RunPtr SessionDpu::start(const Work& work) {
  client::RequestPtr request;
  try {
    request = post(work);
  } catch (const Error&) {
    if (!session_.failed()) throw;
    request = std::make_shared<client::Request>();
    request->finish(Run::State::lost);
  }
  return std::make_unique<SessionRun>(session_, std::move(request), work.description.operation);
}

}  // namespace dpuo::mpi
