#pragma once

#include "daemon/engine/executor.hpp"

namespace dpuo::daemon {

// Matches the two halves of each message by their id, in whichever order they come, and hands them
// to the executor. A send to another daemon goes there at once, so that its first chunk waits only
// for a grant. What is kept here is bounded by what ranks may have pending.
class Mailbox {
 public:
  Mailbox(Executor& executor, Network& network, uint32_t own_service)
      : executor_(executor), network_(network), own_service_(own_service) {}

  // A local rank's send or receive. `service` serves the rank at the other end.
  void post(const OperationId& id, uint32_t service, Post half);
  void take(uint32_t service, const Announcement& announcement);

  [[nodiscard]] bool is_unmatched(const OperationId& id, Kind kind);
  // Returns whether the half was unmatched, and so has ended.
  bool withdraw(const OperationId& id, Kind kind);
  // See Start::replaces.
  void replace_send(const OperationId& id, Post send);

  // Whether a receive waits for a rank of that other service.
  [[nodiscard]] bool awaits(uint32_t service) const { return receives_from_.contains(service); }

 private:
  // The first half of a message, or for a send from another daemon only its length.
  struct Waiting {
    Kind kind;
    uint32_t service;
    uint64_t length;
    Post post;
  };

  void meet(const OperationId& id, Waiting half);
  Waiting remove(std::map<OperationId, Waiting>::iterator entry);
  void run(const OperationId& id, const std::shared_ptr<const Layout>& layout, uint64_t length,
           Post half);
  Post* unmatched(const OperationId& id, Kind kind);

  Executor& executor_;
  Network& network_;
  uint32_t own_service_;
  std::map<OperationId, Waiting> waiting_;
  std::unordered_map<uint32_t, size_t> receives_from_;
};

}  // namespace dpuo::daemon
