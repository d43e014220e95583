#include "client/mpi/recovery/redo.hpp"

#include <climits>
#include <cstring>

#include "client/mpi/policy/communicator.hpp"

namespace dpuo::mpi {
namespace {

bool swaps(const Operation& operation) {
  return operation.in_place && operation.traits().in_place == InPlace::swap;
}

const BlockList& input_of(const Operation& operation) {
  return swaps(operation) ? operation.recv : operation.send;
}

}  // namespace

bool overwrites_input(const Operation& operation) {
  return swaps(operation) || (operation.in_place && operation.traits().in_place == InPlace::whole);
}

Letter copy_input(const client::Description& description) {
  const BlockList& blocks = input_of(description.operation);
  const char* first = address_at(swaps(description.operation) ? description.recv : description.send,
                                 blocks.first_byte());
  Letter copy(blocks.bytes());
  blocks.for_each_run({0, copy.length}, [&](uint64_t offset, uint64_t before, uint64_t length) {
    std::memcpy(copy.bytes.get() + before, first + offset, length);
  });
  return copy;
}

Redo::Redo(Communicator& comm, const client::Description& description, const OperationId& id,
           Arithmetic arithmetic, const Letter& input, Reached reached)
    : comm_(comm), description_(description), id_(id), arithmetic_(arithmetic), reached_(reached) {
  const Operation& operation = description_.operation;
  for (uint32_t peer = 0; peer < comm_.group().members.size() && reached != Reached::result;
       ++peer) {
    const bool keeps_own = peer == comm_.group().rank && !operation.moves_own_block;
    if (operation.traits().reduces ? operation.recv.bytes() != 0
                                   : operation.recv.of(peer).bytes != 0 && !keeps_own) {
      awaited_.push_back(peer);
    }
  }
  send(input);
}

void Redo::send(const Letter& input) {
  const Operation& operation = description_.operation;
  const client::Group& group = comm_.group();
  const bool awaits_own = std::find(awaited_.begin(), awaited_.end(), group.rank) != awaited_.end();
  for (uint32_t peer = 0; peer < group.members.size(); ++peer) {
    const Extent part = operation.traits().sends_all_to_each() ? Extent{0, input.length}
                                                               : input_of(operation).of(peer);
    if (part.bytes == 0 || (peer == group.rank && !awaits_own)) continue;
    comm_.runtime.recovery->mail.send(group.members[peer], id_, input.part(part));
  }
}

bool Redo::advance() {
  Recovery& recovery = *comm_.runtime.recovery;
  recovery.mail.poll();
  if (description_.operation.traits().reduces) {
    // One at a time, which bounds memory, and in one order, so that all ranks get the same bits.
    while (!awaited_.empty() && take_operand(awaited_.front())) awaited_.pop_front();
  } else {
    awaited_.remove_if([this](uint32_t peer) { return take_block(peer); });
  }
  if (!awaited_.empty()) {
    // A rank that knows of the failure and is merely late may take as long as it likes.
    const uint32_t late = comm_.group().members[awaited_.front()];
    if (deadline_.passed() && (reached_ == Reached::post || !recovery.mail.has_heard_from(late))) {
      recovery.fail_without(late);
    }
    return false;
  }
  if (const std::optional<Letter> sum = std::exchange(sum_, std::nullopt)) {
    write({0, sum->length}, *sum);
  }
  return reached_ != Reached::nothing || !recovery.mail.is_full() || deadline_.passed();
}

bool Redo::take_block(uint32_t peer) {
  const auto letter = comm_.runtime.recovery->mail.receive(comm_.group().members[peer], id_);
  if (!letter) return false;
  const Extent block = description_.operation.recv.of(peer);
  truncated_ |= letter->length > block.bytes;
  write({block.offset, std::min(block.bytes, letter->length)}, *letter);
  return true;
}

bool Redo::take_operand(uint32_t peer) {
  auto letter = comm_.runtime.recovery->mail.receive(comm_.group().members[peer], id_);
  if (!letter) return false;
  const Operation& operation = description_.operation;
  if (letter->length != operation.recv.bytes()) {
    truncated_ = true;
    return true;
  }
  const uint64_t element = dpuo::size_of(operation.type);
  const uint64_t step = element * INT_MAX;
  for (uint64_t at = 0; sum_ && at < letter->length; at += step) {
    check(PMPI_Reduce_local(sum_->bytes.get() + at, letter->bytes.get() + at,
                            static_cast<int>(std::min(step, letter->length - at) / element),
                            arithmetic_.type, arithmetic_.op),
          "MPI_Reduce_local");
  }
  sum_ = std::move(letter);
  return true;
}

void Redo::write(Extent extent, const Letter& letter) const {
  const BlockList& blocks = description_.operation.recv;
  char* first = address_at(description_.recv, blocks.first_byte());
  blocks.for_each_run(extent, [&](uint64_t offset, uint64_t before, uint64_t length) {
    std::memcpy(first + offset, letter.bytes.get() + before, length);
  });
}

}  // namespace dpuo::mpi
