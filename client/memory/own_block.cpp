#include "client/memory/own_block.hpp"

#include <cstring>

#include "common/sys/error.hpp"

namespace dpuo::client {

bool OwnBlock::is_in(const Operation& operation, uint32_t rank) {
  const Algorithm algorithm = operation.traits().algorithm;
  return (algorithm == Algorithm::pairs || algorithm == Algorithm::allgather) &&
         operation.moves_own_block &&
         (operation.send.of(rank).bytes != 0 || operation.recv.of(rank).bytes != 0);
}

OwnBlock::OwnBlock(const Operation& operation, uint32_t rank, const void* send, void* recv)
    : from_(operation.send.blocks_of(rank)),
      to_(operation.recv.blocks_of(rank)),
      source_(address_at(send, from_.first_byte())),
      target_(address_at(recv, to_.first_byte())) {
  if (from_.bytes() != to_.bytes()) {
    fail(Errc::invalid, "a rank sends itself {} bytes and expects {}", from_.bytes(), to_.bytes());
  }
}

void OwnBlock::copy() const {
  from_.for_each_run({0, from_.bytes()}, [&](uint64_t from, uint64_t packed, uint64_t bytes) {
    to_.for_each_run({packed, bytes}, [&](uint64_t to, uint64_t before, uint64_t length) {
      std::memmove(target_ + to, source_ + from + before, length);
    });
  });
}

}  // namespace dpuo::client
