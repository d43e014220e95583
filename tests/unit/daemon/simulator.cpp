#include "tests/unit/daemon/simulator.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "daemon/algorithms/algorithms.hpp"

namespace dpuo::test {

class Simulator::Node final : public Network {
 public:
  Node(Simulator& world, uint32_t index, size_t pool_bytes)
      : pool(pool_bytes), mailbox(executor, *this, index), world_(world), index_(index) {
    std::vector<uint32_t> all(world.node_of_.size());
    std::iota(all.begin(), all.end(), 0);
    layout = std::make_shared<Layout>(all, world.node_of_, world.dpu_of_, index);
  }

  void need(uint32_t service) override { world_.peers[index_].insert(service); }
  void announce(uint32_t service, const Announcement& announcement) override {
    in_order(service, [=, this](Executor& /*peer*/) {
      world_.nodes_[service]->mailbox.take(index_, announcement);
    });
  }
  void offer(uint32_t service, const Offer& offer) override {
    ++world_.offers_and_grants;
    in_order(service, [this, offer](Executor& peer) { peer.take_offer(index_, offer); });
  }
  void grant(uint32_t service, const Grant& grant) override {
    ++world_.offers_and_grants;
    world_.later(service,
                 [=, this] { world_.nodes_[service]->executor.take_grant(index_, grant); });
  }
  void send(uint32_t service, const StreamId& stream, uint64_t index, std::span<const char> data,
            Chunk& chunk) override {
    if (world_.dpu_of_[service] != world_.dpu_of_[index_]) world_.network_bytes += data.size();
    world_.bytes_received[service] += data.size();
    ++world_.chunks;
    world_.later(service, [=, this, &chunk] {
      Executor& peer = world_.nodes_[service]->executor;
      const auto landing = peer.land(index_, stream, index, data.size());
      const auto host = Executor::land_unstaged(landing.chunk);
      char* into = host ? reinterpret_cast<char*>(host->address) : landing.buffer.data();
      world_.later(service, [=, this, &peer, &chunk] {
        std::memcpy(into, data.data(), data.size());
        peer.finished(landing.chunk);
        world_.later(index_, [this, &chunk] { executor.finished(chunk); });
      });
    });
  }
  void send_unstaged(uint32_t service, const StreamId& stream, uint64_t index,
                     const ucx::HostRange& data, Chunk& chunk) override {
    send(service, stream, index, {reinterpret_cast<const char*>(data.address), data.bytes}, chunk);
  }

  Pool pool;
  Executor executor{pool, *this};
  Mailbox mailbox;
  std::shared_ptr<const Layout> layout;

 private:
  void in_order(uint32_t service, std::function<void(Executor&)> message) {
    channels_[service].push_back(std::move(message));
    world_.later(service, [this, service] {
      channels_[service].front()(world_.nodes_[service]->executor);
      channels_[service].pop_front();
    });
  }

  Simulator& world_;
  uint32_t index_;
  std::map<uint32_t, std::deque<std::function<void(Executor&)>>> channels_;
};

class Simulator::Buffers final : public RankBuffers {
 public:
  Buffers(Simulator& world, uint32_t node, std::span<char> send, std::span<char> recv,
          std::function<void(const Outcome&)> done)
      : world_(world), done_(std::move(done)), node_(node), sides_{send, recv} {}

  [[nodiscard]] uint64_t size(Side side) const override { return of(side).size(); }
  void get(Side side, uint64_t offset, std::span<char> into, Chunk& chunk) override {
    move(into.data(), &of(side)[offset], into.size(), chunk);
  }
  void put(Side side, uint64_t offset, std::span<const char> from, Chunk& chunk) override {
    move(&of(side)[offset], from.data(), from.size(), chunk);
  }
  [[nodiscard]] bool is_exported(Side /*side*/) const override { return world_.exports; }
  std::optional<ucx::HostRange> lend(Side side, Extent part, bool /*to_write*/) override {
    if (world_.random_() % 8 == 0) return std::nullopt;
    world_.unstaged_bytes += part.bytes;
    return ucx::HostRange{reinterpret_cast<uintptr_t>(&of(side)[part.offset]), part.bytes};
  }
  void complete() override { done_({.completed = true, .length = message_length}); }
  void withdraw() override { done_({.withdrawn = true}); }

 private:
  [[nodiscard]] std::span<char> of(Side side) const { return sides_[static_cast<size_t>(side)]; }
  void move(char* to, const char* from, size_t bytes, Chunk& chunk) {
    world_.later(node_, [=, this, &chunk] {
      std::memcpy(to, from, bytes);
      world_.nodes_[node_]->executor.finished(chunk);
    });
  }

  Simulator& world_;
  std::function<void(const Outcome&)> done_;
  uint32_t node_;
  std::array<std::span<char>, 2> sides_;
};

Simulator::Simulator(std::vector<uint32_t> node_of, uint64_t seed, size_t pool_bytes,
                     std::vector<uint32_t> dpu_of)
    : node_of_(std::move(node_of)), dpu_of_(std::move(dpu_of)), random_(seed) {
  peers.resize(*std::max_element(node_of_.begin(), node_of_.end()) + 1);
  while (dpu_of_.size() < peers.size()) dpu_of_.push_back(static_cast<uint32_t>(dpu_of_.size()));
  for (uint32_t node = 0; node < peers.size(); ++node) {
    nodes_.push_back(std::make_unique<Node>(*this, node, pool_bytes));
  }
}

Simulator::~Simulator() = default;

void Simulator::post(Scenario& scenario, uint32_t rank) {
  Scenario::Rank& own = scenario.ranks[rank];
  const Traits& traits = traits_of(scenario.kind);
  const uint32_t root = traits.rooted ? scenario.root : 0;
  const auto blocks_of = [&](Shape shape, const std::vector<Extent>& listed) {
    if (!is_used(shape, rank == root)) return BlockList();
    std::vector<Block> blocks;
    if (traits.sizes == Sizes::equal && is_by_rank(shape)) {
      return BlockList({{0, 0, scenario.bytes}}, scenario.ranks.size(), scenario.bytes);
    }
    for (uint32_t peer = 0; peer < listed.size() && is_by_rank(shape); ++peer) {
      blocks.push_back({peer, static_cast<int64_t>(listed[peer].offset), listed[peer].bytes});
    }
    if (is_by_rank(shape)) return BlockList(blocks);
    const uint64_t bytes =
        traits.sizes == Sizes::equal ? scenario.bytes : own.recv_blocks[rank].bytes;
    return BlockList({{traits.rooted ? root : rank, 0, bytes}});
  };
  Operation call{scenario.kind, blocks_of(traits.send, own.send_blocks),
                 blocks_of(traits.recv, own.recv_blocks), root, Element::u32};
  std::span<char> send = scenario.kind == Kind::bcast ? own.recv : own.send;
  if (own.in_place) {
    if (traits.reduces) call.recv = call.send;
    (scenario.kind == Kind::scatter ? call.recv : call.send) = {};
    if (make_in_place(call, rank)) send = own.recv;
  }
  if (traits.sizes == Sizes::pairwise && call.send.bytes() + call.recv.bytes() == 0) {
    completed_.insert({&scenario, rank});  // as the client library does
    return;
  }
  submit({reinterpret_cast<uintptr_t>(&scenario)}, rank, call, send, own.recv, false,
         [this, &scenario, rank](const Outcome& /*outcome*/) {
           // A rank that is told too early would use what its buffer holds now.
           if (scenario.is_right(rank)) completed_.insert({&scenario, rank});
         });
}

std::shared_ptr<Simulator::Outcome> Simulator::post(const OperationId& id, uint32_t rank,
                                                    const Operation& operation,
                                                    std::span<char> send, std::span<char> recv,
                                                    bool replaces) {
  auto outcome = std::make_shared<Outcome>();
  submit(id, rank, operation, send, recv, replaces,
         [outcome](const Outcome& result) { *outcome = result; });
  return outcome;
}

void Simulator::submit(const OperationId& id, uint32_t rank, const Operation& operation,
                       std::span<char> send, std::span<char> recv, bool replaces,
                       std::function<void(const Outcome&)> done) {
  validate(operation, node_of_.size());
  Node& node = *nodes_[node_of_[rank]];
  Post post{
      std::make_shared<const Operation>(operation),
      std::make_unique<Buffers>(*this, node_of_[rank], send.subspan(operation.send.first_byte()),
                                recv.subspan(operation.recv.first_byte()), std::move(done))};
  if (replaces) {
    node.mailbox.replace_send(id, std::move(post));
  } else if (operation.traits().algorithm == Algorithm::message) {
    node.mailbox.post(id, node_of_[operation.root], std::move(post));
  } else {
    node.executor.post(id, node.layout, rank, std::move(post),
                       algorithms::algorithm_for(operation.kind));
  }
  later(node_of_[rank], [] {});
}

Mailbox& Simulator::mailbox_of(uint32_t rank) {
  return nodes_[node_of_[rank]]->mailbox;
}

Executor& Simulator::executor_of(uint32_t rank) {
  return nodes_[node_of_[rank]]->executor;
}

void Simulator::later(uint32_t node, std::function<void()> action) {
  events_.push_back({node, std::move(action)});
}

void Simulator::run(size_t steps) {
  for (; steps > 0 && !events_.empty(); --steps) {
    std::swap(events_[random_() % events_.size()], events_.back());
    const Event event = std::move(events_.back());
    events_.pop_back();
    event.action();
    Executor& executor = nodes_[event.node]->executor;
    executor.take_in_early(Clock::time_point::max());
    while (executor.run() || executor.start_copy()) continue;
  }
}

bool Simulator::clean() const {
  return std::all_of(nodes_.begin(), nodes_.end(),
                     [](const auto& node) { return node->executor.idle() && node->pool.unused(); });
}

}  // namespace dpuo::test
