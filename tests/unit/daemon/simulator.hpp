#pragma once

#include <functional>
#include <set>

#include "daemon/engine/mailbox.hpp"
#include "tests/unit/data/scenario.hpp"

namespace dpuo::test {

using namespace daemon;  // NOLINT(google-build-using-namespace)

// Real executors on small pools, without a network. Transfers and messages take effect in a
// seeded random order; only the offers and announcements from one node to another keep theirs.
class Simulator {
 public:
  // `node_of` is by rank. The smallest pool sets nothing aside for late ranks. Without `dpu_of`,
  // each node has a DPU of its own.
  Simulator(std::vector<uint32_t> node_of, uint64_t seed, size_t pool_bytes = kMinPoolBytes,
            std::vector<uint32_t> dpu_of = {});
  ~Simulator();

  // Each scenario is the operation of a group of its own, over all ranks.
  void post(Scenario& scenario, uint32_t rank);
  // What has become of a post.
  struct Outcome {
    bool completed = false;
    bool withdrawn = false;
    uint64_t length = 0;
  };
  // Any operation, with its blocks counted from the start of `send` and `recv`.
  std::shared_ptr<Outcome> post(const OperationId& id, uint32_t rank, const Operation& operation,
                                std::span<char> send, std::span<char> recv, bool replaces = false);
  Mailbox& mailbox_of(uint32_t rank);
  Executor& executor_of(uint32_t rank);

  // Takes up to `steps` steps, and stops early when nothing can happen.
  void run(size_t steps = SIZE_MAX);

  [[nodiscard]] bool completed(const Scenario& scenario, uint32_t rank) const {
    return completed_.contains({&scenario, rank});
  }
  // No operation is left, and every buffer is back.
  [[nodiscard]] bool clean() const;

  bool exports = false;  // buffers are lent to the network, unless a random refusal comes
  uint64_t network_bytes = 0;
  std::map<uint32_t, uint64_t> bytes_received;  // by node
  uint64_t unstaged_bytes = 0;
  uint64_t chunks = 0;
  uint64_t offers_and_grants = 0;
  std::vector<std::set<uint32_t>> peers;  // by node

 private:
  class Node;
  class Buffers;
  struct Event {
    uint32_t node;
    std::function<void()> action;
  };

  void submit(const OperationId& id, uint32_t rank, const Operation& operation,
              std::span<char> send, std::span<char> recv, bool replaces,
              std::function<void(const Outcome&)> done);
  void later(uint32_t node, std::function<void()> action);

  std::vector<uint32_t> node_of_;
  std::vector<uint32_t> dpu_of_;
  std::mt19937_64 random_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::vector<Event> events_;
  std::set<std::pair<const Scenario*, uint32_t>> completed_;
};

}  // namespace dpuo::test
