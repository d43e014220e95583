#include "client/mpi/standby/redo.hpp"

#include <cstring>

#include "client/memory/own_block.hpp"
#include "common/operation/reduce.hpp"

namespace dpuo::mpi {
namespace {

constexpr uint64_t kPieceBytes = 128 << 10;
constexpr size_t kMaxStreams = 16;

// Calls visit(offset from the buffer's base, bytes) for each run of the packed bytes from `offset`.
template <class Byte>
void for_each_run(const BlockList& blocks, uint64_t offset, std::span<Byte> bytes,
                  const auto& visit) {
  blocks.for_each_run({offset, bytes.size()}, [&](uint64_t at, uint64_t before, uint64_t length) {
    visit(blocks.first_byte() + static_cast<int64_t>(at), bytes.subspan(before, length));
  });
}

void read_input(const client::Description& from, uint64_t offset, std::span<char> into) {
  for_each_run(from.operation.send, offset, into, [&](int64_t at, std::span<char> run) {
    if (from.served_send) return from.served_send->read(at, run);
    std::memcpy(run.data(), client::address_at(from.send, at), run.size());
  });
}

void write_result(const client::Description& to, uint64_t offset, std::span<const char> from) {
  for_each_run(to.operation.recv, offset, from, [&](int64_t at, std::span<const char> run) {
    if (to.served_recv) return to.served_recv->write(at, run);
    std::memcpy(client::address_at(to.recv, at), run.data(), run.size());
  });
}

// Calls visit(world rank, this rank's bytes for it, where its bytes go) for each partner.
void for_each_partner(const Work& work, const auto& visit) {
  const Operation& operation = work.description.operation;
  const Traits& traits = operation.traits();
  const Extent input{0, operation.send.bytes()};
  const Extent result{0, operation.recv.bytes()};
  if (work.group == nullptr) return visit(operation.root, input, result);
  for (uint32_t peer = 0; peer < work.group->members.size(); ++peer) {
    const Extent in = traits.reduces ? result : operation.recv.of(peer);
    const bool keeps_own = !traits.reduces && (!operation.moves_own_block || in.bytes == 0);
    if (peer == work.group->rank && keeps_own) continue;
    visit(work.group->members[peer], traits.sends_all_to_each() ? input : operation.send.of(peer),
          in);
  }
}

}  // namespace

Redo::Task* Redo::find(const OperationId& id) {
  const auto found = tasks_.find(id);
  return found != tasks_.end() ? &found->second : nullptr;
}

void Redo::add(const PartPtr& part) {
  const OperationId id = part->work.id;
  Task& task = tasks_[id] = {part};
  for_each_partner(part->work, [&](uint32_t rank, Extent out, Extent in) {
    if (out.bytes != 0) {
      task.consumers.emplace(rank, out);
      send(rank, redo::Offer{id, out.bytes});
    }
    if (in.bytes == 0) return;
    task.source_of.emplace(rank, task.sources.size());
    task.sources.push_back({rank, in});
    if (!part->has_result) send(rank, redo::Want{id, part->withdraws});
  });
  task.offers_missing = task.sources.size();
  task.streams_left = part->work.description.operation.traits().reduces ? 1 : task.sources.size();
  if (part->has_result || task.sources.empty()) take_result(task);
  while (const auto early = early_offers_.extract(id)) {
    on_offer(task, early.mapped().first, early.mapped().second);
  }
  end_if_done(id);
  start_streams();
}

void Redo::withdraw(Part& part) {
  part.withdraws = true;
  if (part.state != Run::State::pending || part.is_offered) return;
  send(part.work.description.operation.root, redo::Want{part.work.id, /*needs_answer=*/true});
}

void Redo::take(uint32_t from, const Frame& frame) {
  if (frame.type == redo::Pull::kType) {
    pulls_.emplace_back(from, frame.as<redo::Pull>());
  } else if (frame.type == redo::Piece::kType) {
    on_piece(frame.as<redo::Piece>());
  } else if (frame.type == redo::Want::kType) {
    on_want(from, frame.as<redo::Want>());
  } else if (frame.type == redo::Offer::kType) {
    const auto offer = frame.as<redo::Offer>();
    if (Task* task = find(offer.id)) {
      on_offer(*task, from, offer.bytes);
    } else if (has_ended_(offer.id)) {
      send(from, redo::Enough{offer.id});
    } else {
      early_offers_.emplace(offer.id, std::pair(from, offer.bytes));
    }
  } else if (frame.type == redo::Delivered::kType) {
    on_delivered(from, frame.as<redo::Delivered>().id);
  } else if (frame.type == redo::NothingYet::kType) {
    const Task* task = find(frame.as<redo::NothingYet>().id);
    if (task != nullptr && task->part->withdraws && !task->part->is_offered) {
      task->part->state = Run::State::withdrawn;
      tasks_.erase(OperationId(task->part->work.id));
    }
  } else {
    const OperationId id = frame.as<redo::Enough>().id;
    if (Task* task = find(id)) task->consumers.erase(from);
    end_if_done(id);
  }
  start_streams();
  resume();
}

void Redo::on_want(uint32_t from, const redo::Want& want) {
  if (tasks_.contains(want.id)) return;  // its offer has gone
  if (has_ended_(want.id)) {
    send(from, redo::Delivered{want.id});
  } else if (want.needs_answer) {
    send(from, redo::NothingYet{want.id});
  }
}

// The bytes are here, though our own daemon never got to say so.
void Redo::on_delivered(uint32_t from, const OperationId& id) {
  Task* task = find(id);
  if (task == nullptr || task->part->has_result) return;
  if (!task->part->work.description.operation.traits().reduces) return on_offer(*task, from, 0);
  take_result(*task);
  end_if_done(id);
}

void Redo::on_offer(Task& task, uint32_t from, uint64_t bytes) {
  Part& part = *task.part;
  part.is_offered = true;
  const auto index = task.source_of.find(from);
  if (index == task.source_of.end()) return send(from, redo::Enough{part.work.id});
  Source& source = task.sources[index->second];
  if (part.has_result || source.offered) return;
  source.offered = std::min(bytes, source.block.bytes);
  part.is_truncated |= bytes > source.block.bytes;
  if (!part.work.description.operation.traits().reduces) {
    waiting_.push_back({part.work.id, index->second});
    return;
  }
  part.is_truncated |= bytes < source.block.bytes;
  if (--task.offers_missing == 0) waiting_.push_back({part.work.id});
}

void Redo::start_streams() {
  while (!waiting_.empty() && streams_.size() < kMaxStreams) {
    streams_.emplace(++last_stream_, std::move(waiting_.front()));
    waiting_.pop_front();
    pull_next(last_stream_);
  }
}

// Or ends the stream.
void Redo::pull_next(uint64_t number) {
  const Stream& stream = streams_.at(number);
  const OperationId id = stream.id;
  Task& task = tasks_.at(id);
  const Source& source = task.sources[stream.source];
  const bool is_void =
      task.part->is_truncated && task.part->work.description.operation.traits().reduces;
  if (stream.offset < *source.offered && !is_void) {
    const uint64_t bytes = std::min(kPieceBytes, *source.offered - stream.offset);
    return send(source.rank, redo::Pull{id, number, stream.offset, bytes});
  }
  streams_.erase(number);
  if (--task.streams_left == 0) take_result(task);
  end_if_done(id);
}

// A reduction takes its sources in one order, so that all ranks get the same bits.
void Redo::on_piece(const redo::Piece& piece) {
  const auto found = streams_.find(piece.stream);
  if (found == streams_.end()) fail(Errc::protocol, "a rank sent bytes that were not asked for");
  Stream& stream = found->second;
  const Task& task = tasks_.at(stream.id);
  const Source& source = task.sources[stream.source];
  if (piece.bytes.size() != std::min(kPieceBytes, *source.offered - stream.offset)) {
    fail(Errc::protocol, "a rank sent a piece of another length than was asked for");
  }
  const client::Description& description = task.part->work.description;
  const Operation& operation = description.operation;
  const bool reduces = operation.traits().reduces;
  if (reduces && stream.source == 0) stream.sum = piece.bytes;
  if (reduces && stream.source != 0) {
    reducer_for(operation.type, operation.op)(stream.sum.data(), piece.bytes.data(),
                                              piece.bytes.size());
  }
  if (reduces) stream.source = (stream.source + 1) % task.sources.size();
  if (!reduces || stream.source == 0) {
    write_result(description, source.block.offset + stream.offset,
                 reduces ? stream.sum : piece.bytes);
    stream.offset += piece.bytes.size();
  }
  pull_next(piece.stream);
}

void Redo::resume() {
  for (; !pulls_.empty() && !wires_.is_full(); pulls_.pop_front()) {
    const auto& [from, pull] = pulls_.front();
    const Task* task = find(pull.id);
    if (task == nullptr || !task->consumers.contains(from) || pull.bytes > kPieceBytes ||
        pull.offset > task->consumers.at(from).bytes) {
      fail(Errc::protocol, "rank {} asked for bytes that were not offered", from);
    }
    redo::Piece piece{pull.stream, std::string(pull.bytes, '\0')};
    read_input(task->part->work.description, task->consumers.at(from).offset + pull.offset,
               piece.bytes);
    send(from, piece);
  }
}

void Redo::take_result(Task& task) {
  task.part->has_result = true;
  for (const Source& source : task.sources) send(source.rank, redo::Enough{task.part->work.id});
}

void Redo::end_if_done(const OperationId& id) {
  const Task* task = find(id);
  if (task == nullptr || !task->part->has_result || !task->consumers.empty()) return;
  task->part->state = Run::State::done;
  tasks_.erase(id);
}

void Redo::lose_all() {
  for (const auto& [id, task] : std::exchange(tasks_, {})) task.part->state = Run::State::lost;
  waiting_.clear();
  streams_.clear();
  pulls_.clear();
}

}  // namespace dpuo::mpi
