// What a session offers to the interposer, and the C API does not show.
#include "client/session/session.hpp"

#include <csignal>
#include <latch>
#include <set>

#include "common/sys/crypto.hpp"
#include "tests/unit/client/loopback.hpp"

namespace dpuo::test {
namespace {

using namespace std::chrono_literals;
using client::ServedWindows;
using client::Session;
using client::Starts;
using State = client::Request::State;

constexpr uint64_t kBytes = 700001;  // several chunks, and a short one

// Keeps its bytes back to front, so that no plain copy gives the right ones.
class Reversed : public client::ServedBuffer {
 public:
  explicit Reversed(const std::string& bytes) : stored_(bytes.rbegin(), bytes.rend()) {}
  void read(uint64_t offset, std::span<char> into) const override {
    std::copy_n(at(offset, into.size()), into.size(), into.begin());
  }
  void write(uint64_t offset, std::span<const char> from) const override {
    std::copy(from.begin(), from.end(), at(offset, from.size()));
  }
  [[nodiscard]] std::string bytes() const { return {stored_.rbegin(), stored_.rend()}; }

 private:
  [[nodiscard]] std::string::reverse_iterator at(uint64_t offset, size_t bytes) const {
    if (offset + bytes > stored_.size()) fail(Errc::invalid, "beyond the end");
    return stored_.rbegin() + static_cast<ptrdiff_t>(offset);
  }
  mutable std::string stored_;
};

client::Description served_message(Kind kind, uint32_t peer, std::shared_ptr<Reversed> buffer,
                                   int64_t offset = 0) {
  auto description =
      client::describe_message(kind, peer, nullptr, BlockList({{peer, offset, kBytes}}));
  (kind == Kind::send ? description.served_send : description.served_recv) = std::move(buffer);
  return description;
}

State run_once(Session& session, client::Prepared& prepared, const OperationId& id) {
  const client::RequestPtr request = session.start(prepared, id);
  session.wait(*request, 60s);
  return request->state;
}

// The parameter is DPU_OFFLOAD_MEMORY_PATH.
class Served : public Loopback, public testing::WithParamInterface<const char*> {
 public:
  Served() { setenv("DPU_OFFLOAD_MEMORY_PATH", GetParam(), 1); }
  ~Served() override { unsetenv("DPU_OFFLOAD_MEMORY_PATH"); }
};

INSTANTIATE_TEST_SUITE_P(Paths, Served, testing::Values("auto", "thread"),
                         [](const auto& path) { return std::string(path.param); });

TEST_P(Served, AMessageGoesBetweenAServedBufferAndPlainMemory) {
  start(2);
  const std::string data = random_bytes(kBytes);
  spawn(2, [&](const dpuo_bootstrap& bootstrap) {
    Session session(bootstrap);
    EXPECT_EQ(session.has_direct_path(),
              std::string(GetParam()) == "auto" && !ucx::shared_memory_domain().empty());
    const auto move = [&](client::Description description, uint32_t from) {
      const auto prepared = session.prepare(nullptr, std::move(description), Starts::once);
      EXPECT_EQ(run_once(session, *prepared, message_id(0, from, 1 - from, 0, 0)), State::done);
    };
    if (bootstrap.rank == 0) {
      move(served_message(Kind::send, 1, std::make_shared<Reversed>("abc" + data), 3), 0);
      const auto back = std::make_shared<Reversed>(std::string(kBytes + 7, '-'));
      move(served_message(Kind::recv, 1, back, 5), 1);
      EXPECT_TRUE(back->bytes() == "-----" + data + "--");
    } else {
      std::string plain(kBytes, '-');
      const BlockList blocks({{0, 0, kBytes}});
      move(client::describe_message(Kind::recv, 0, plain.data(), blocks), 0);
      EXPECT_TRUE(plain == data);
      move(client::describe_message(Kind::send, 0, plain.data(), blocks), 1);
    }
  });
}

TEST_P(Served, APersistentExchangeInPlaceKeepsItsBufferAlive) {
  start(2);
  const auto block = [](uint32_t from, uint32_t to) {
    return std::string(kBytes - 1, static_cast<char>(from * 4 + to)) + "!";
  };
  spawn(3, [&](const dpuo_bootstrap& bootstrap) {
    Session session(bootstrap);
    client::Group world = session.make_group({0, 1, 2}, std::nullopt);
    const uint32_t own = bootstrap.rank;
    const std::string before = block(own, 0) + block(own, 1) + block(own, 2);
    client::Description description{{.recv = BlockList({{0, 0, kBytes}}, 3, kBytes)}};
    make_in_place(description.operation, own);
    auto buffer = std::make_shared<Reversed>(before);
    const std::weak_ptr<Reversed> watched = buffer;
    description.served_send = description.served_recv = std::move(buffer);
    auto prepared = session.prepare(&world, std::move(description), Starts::many);

    ASSERT_EQ(run_once(session, *prepared, {world.id, 0, 0}), State::done);
    EXPECT_TRUE(watched.lock()->bytes() == block(0, own) + block(1, own) + block(2, own));
    ASSERT_EQ(run_once(session, *prepared, {world.id, 0, 1}), State::done);
    EXPECT_TRUE(watched.lock()->bytes() == before);
    prepared.reset();
    EXPECT_TRUE(watched.expired());
  });
}

TEST_P(Served, ADaemonThatDiesInMidTransferLosesTheRequestAndFreesTheBuffer) {
  struct Held final : Reversed {
    using Reversed::Reversed;
    void read(uint64_t offset, std::span<char> into) const override {
      if (!std::exchange(was_read, true)) reached.count_down();
      released.wait();
      Reversed::read(offset, into);
    }
    mutable bool was_read = false;
    mutable std::latch reached{1};
    mutable std::latch released{1};
  };
  start(1);
  spawn(1, [&](const dpuo_bootstrap& bootstrap) {
    Session session(bootstrap);
    const auto held = std::make_shared<Held>(std::string(kBytes, 'x'));
    const auto post = [&](Kind kind) {
      return session.start(*session.prepare(nullptr, served_message(kind, 0, held), Starts::once),
                           message_id(0, 0, 0, 0, 0));
    };
    const client::RequestPtr send = post(Kind::send);
    const client::RequestPtr receive = post(Kind::recv);
    held->reached.wait();
    signal(0, SIGKILL);
    held->released.count_down();
    session.wait(*send, 60s);
    EXPECT_EQ(send->state, State::lost);
    EXPECT_EQ(receive->state, State::lost);
    EXPECT_EQ(held.use_count(), 1);
  });
}

TEST(ServedWindowsTest, RefuseWhatLiesInNoOpenWindow) {
  ServedWindows windows;
  const auto buffer = std::make_shared<Reversed>("0123456789");
  EXPECT_THROW((void)windows.open(buffer, -1, 4), Error);
  ServedWindows::Lease lease = windows.open(buffer, 2, 4);
  const uint64_t address = ServedWindows::address_of(lease);
  std::string two(2, '-');
  EXPECT_TRUE(ServedWindows::is_made_up(address));
  EXPECT_FALSE(ServedWindows::is_made_up(reinterpret_cast<uintptr_t>(two.data())));
  windows.read(address + 2, two);
  EXPECT_EQ(two, "45");
  EXPECT_THROW(windows.read(address + 3, two), Error);
  EXPECT_THROW(windows.write(address - 1, two), Error);
  EXPECT_THROW(windows.write(address, std::string(5, '-')), Error);
  lease.reset();
  EXPECT_THROW(windows.write(address, two), Error);
  EXPECT_EQ(buffer->bytes(), "0123456789");
}

TEST(ServedWindowsTest, PassOverAnOpenWindowWhenTheirAddressesComeRound) {
  ServedWindows windows;
  const auto buffer = std::make_shared<Reversed>("x");
  const ServedWindows::Lease kept = windows.open(buffer, 0, 1);
  for (uint64_t n = 0; n <= UINT64_MAX / kMaxBufferBytes / 2 + 1; ++n) {
    const uint64_t address = ServedWindows::address_of(windows.open(buffer, 0, 1));
    ASSERT_TRUE(ServedWindows::is_made_up(address) && address != ServedWindows::address_of(kept));
  }
}

using Sessions = Loopback;

TEST_F(Sessions, HaveAKeyOfTheirOwnAndKnowTheirAddress) {
  start(1);
  std::set<std::string> all;
  for (int round = 0; round < 2; ++round) {
    std::array<std::string, 2> keys;
    spawn(2, [&](const dpuo_bootstrap& bootstrap) {
      const Session session(bootstrap);
      keys.at(bootstrap.rank) = session.ranks_key();
      EXPECT_EQ(session.local_address(), "127.0.0.1");
    });
    EXPECT_EQ(keys[0].size(), 32U);
    EXPECT_EQ(keys[0], keys[1]);
    all.insert(keys[0]);
  }
  EXPECT_EQ(all.size(), 2U);
}

}  // namespace
}  // namespace dpuo::test
