#pragma once

#include <atomic>

#include "client/memory/memory_service.hpp"

// What a session hands out. Its lock guards all that is neither constant nor atomic.
namespace dpuo::client {

struct Group {
  std::vector<uint32_t> members;  // world ranks
  uint32_t rank = 0;
  uint64_t id = 0;
  uint64_t tag = 0;
  bool defined = false;  // the daemon knows it
};

// An operation with the addresses from which its blocks count.
struct Description {
  Operation operation;
  const void* send = nullptr;
  void* recv = nullptr;
  // The rank copies its block to itself, for a caller that knows both buffers to be host memory.
  bool copies_own_block = false;
  // One that is set stands in for that side's address, and the blocks count from its start.
  std::shared_ptr<const ServedBuffer> served_send, served_recv;
};

// A send or a receive, with the world rank at its other end.
inline Description describe_message(Kind kind, uint32_t peer, const void* base, BlockList blocks) {
  Description description{{.kind = kind, .root = peer}, base, const_cast<void*>(base)};
  (kind == Kind::send ? description.operation.send : description.operation.recv) =
      std::move(blocks);
  return description;
}

// The buffers of a prepared operation, open to the daemon until that and all its runs are gone.
struct Windows {
  std::shared_ptr<const void> owner;  // of the memory, if the caller has handed it over
  Exposed send;
  Exposed recv;
};

// One run of an operation, or a notification.
struct Request {
  enum class State : uint8_t { pending, done, withdrawn, lost };
  // The daemon's answer to Session::inquire().
  enum class Match : uint8_t { unknown, matched, unmatched };

  [[nodiscard]] bool pending() const { return state == State::pending; }

  // The state goes last: a thread that sees it may free the buffers.
  void finish(State result) {
    windows.reset();
    state = result;
  }

  std::atomic<State> state = State::pending;
  std::atomic<Match> match = Match::unknown;
  uint64_t length = 0;  // of a message that was received
  uint64_t ticket = 0;
  OperationId id;
  Kind kind = Kind::send;
  std::shared_ptr<const Windows> windows;
  std::shared_ptr<Request> confirmation;  // see Session::start_confirmed()
  uint32_t destinations = 0;              // that a notification has yet to reach
};

using RequestPtr = std::shared_ptr<Request>;

}  // namespace dpuo::client
