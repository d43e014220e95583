#include <gtest/gtest.h>

#include <numeric>

#include "tests/unit/daemon/simulator.hpp"

namespace dpuo::test {
namespace {

// The parameter is the receiver: rank 0 itself, its neighbour on the node, or a rank elsewhere.
class Messages : public testing::TestWithParam<uint32_t> {
 protected:
  Messages() : simulator_({0, 0, 1}, 1) {}

  static std::vector<char> pattern(size_t bytes, char first) {
    std::vector<char> data(bytes);
    std::iota(data.begin(), data.end(), first);
    return data;
  }
  static OperationId id(uint64_t number) { return message_id(1, 0, GetParam(), 7, number); }

  auto send(uint64_t number, std::vector<char>& data, bool replaces = false) {
    const Operation operation{Kind::send, BlockList({{0, 0, data.size()}}), {}, GetParam()};
    return simulator_.post(id(number), 0, operation, data, {}, replaces);
  }
  auto receive(uint64_t number, std::vector<char>& into) {
    const Operation operation{Kind::recv, {}, BlockList({{0, 0, into.size()}}), 0};
    return simulator_.post(id(number), GetParam(), operation, {}, into);
  }

  Simulator simulator_;
};

TEST_P(Messages, MeetByNumberWhicheverHalfComesFirst) {
  std::vector<char> first = pattern(700000, 1);
  std::vector<char> second = pattern(1000, 2);
  std::vector<char> got_first(first.size());
  std::vector<char> got_second(second.size());
  const auto early = receive(1, got_second);
  const auto sent = send(0, first);
  simulator_.run();
  EXPECT_FALSE(early->completed || sent->completed);
  send(1, second);
  const auto late = receive(0, got_first);
  simulator_.run();
  EXPECT_TRUE(early->completed && late->completed && sent->completed);
  EXPECT_EQ(got_first, first);
  EXPECT_EQ(got_second, second);
  EXPECT_TRUE(simulator_.clean());
}

TEST_P(Messages, MayBeShorterOrLongerThanTheirBuffers) {
  uint64_t number = 0;
  for (const size_t length : {0, 5, 300000}) {
    for (const size_t room : {0, 5, 70000, 400000}) {
      std::vector<char> data = pattern(length, 3);
      std::vector<char> got(room, 'x');
      const auto sent = send(number, data);
      const auto received = receive(number++, got);
      simulator_.run();
      ASSERT_TRUE(sent->completed && received->completed);
      EXPECT_EQ(received->length, length);
      data.resize(room, 'x');
      EXPECT_EQ(got, data);
    }
  }
  EXPECT_TRUE(simulator_.clean());
}

TEST_P(Messages, AReceiveCanBeWithdrawnOnlyUntilItIsMatched) {
  std::vector<char> data = pattern(100, 4);
  std::vector<char> untouched(100);
  std::vector<char> got(100);
  Mailbox& mailbox = simulator_.mailbox_of(GetParam());
  const auto withdrawn = receive(0, untouched);
  EXPECT_TRUE(mailbox.withdraw(id(0), Kind::recv) && withdrawn->withdrawn);
  EXPECT_FALSE(mailbox.awaits(0));
  send(0, data);
  simulator_.run();
  receive(0, got);
  EXPECT_FALSE(mailbox.withdraw(id(0), Kind::recv));
  simulator_.run();
  EXPECT_EQ(got, data);
  EXPECT_EQ(untouched, std::vector<char>(100));
}

TEST_P(Messages, AnUnmatchedSendCanMoveToACopy) {
  std::vector<char> data = pattern(200000, 5);
  std::vector<char> copy = data;
  std::vector<char> got(data.size());
  const auto original = send(0, data);
  simulator_.run();
  EXPECT_TRUE(simulator_.mailbox_of(0).is_unmatched(id(0), Kind::send));
  const auto replacement = send(0, copy, true);
  EXPECT_TRUE(original->withdrawn);
  std::fill(data.begin(), data.end(), 0);
  receive(0, got);
  simulator_.run();
  EXPECT_TRUE(replacement->completed);
  EXPECT_EQ(got, copy);
  EXPECT_TRUE(send(0, copy, true)->withdrawn) << "too late";
}

TEST_P(Messages, AnUnmatchedSendCanBeWithdrawn) {
  std::vector<char> data = pattern(100, 6);
  const auto sent = send(0, data);
  simulator_.run();
  EXPECT_TRUE(simulator_.mailbox_of(0).withdraw(id(0), Kind::send) && sent->withdrawn);
  EXPECT_FALSE(simulator_.mailbox_of(0).is_unmatched(id(0), Kind::send));
}

TEST(Mailbox, EagerSendsEndBeforeTheirReceivesForAsLongAsTheOtherDaemonHasRoom) {
  Simulator simulator({0, 1}, 1, kMinPoolBytes + 32 * kBufferBytes);
  std::vector<char> data(1 << 20);
  std::iota(data.begin(), data.end(), 0);
  const BlockList whole({{0, 0, data.size()}});
  const Operation send{.kind = Kind::send, .send = whole, .root = 1, .is_eager = true};
  std::vector<std::shared_ptr<Simulator::Outcome>> sends;
  for (uint64_t number = 0; number < 3; ++number) {
    sends.push_back(simulator.post({1, 1, number}, 0, send, data, {}));
    simulator.run();
  }
  EXPECT_TRUE(sends[0]->completed && sends[1]->completed);
  EXPECT_TRUE(simulator.mailbox_of(0).is_unmatched({1, 1, 2}, Kind::send));

  for (const uint64_t number : {1, 0, 2}) {
    std::vector<char> got(data.size());
    const auto received = simulator.post({1, 1, number}, 1, {Kind::recv, {}, whole, 0}, {}, got);
    simulator.run();
    EXPECT_TRUE(received->completed && got == data);
  }
  EXPECT_TRUE(sends[2]->completed && simulator.clean());
}

TEST(Mailbox, OtherSendsEndOnlyAfterTheirReceivesArePosted) {
  Simulator simulator({0, 1}, 1, kMinPoolBytes + 32 * kBufferBytes);
  std::vector<char> data(2 << 20, 'x');
  std::vector<char> got(data.size());
  const BlockList whole({{0, 0, data.size()}});
  const auto sent = simulator.post({}, 0, {Kind::send, whole, {}, 1}, data, {});
  simulator.run();
  EXPECT_EQ(simulator.network_bytes, data.size());
  EXPECT_FALSE(sent->completed);
  simulator.post({}, 1, {Kind::recv, {}, whole, 0}, {}, got);
  for (int step = 0; step < 1000 && !sent->completed; ++step) simulator.run(1);
  EXPECT_FALSE(simulator.executor_of(1).expects(0)) << "the sender may leave now";
  simulator.run();
  EXPECT_TRUE(sent->completed && got == data && simulator.clean());
}

INSTANTIATE_TEST_SUITE_P(Mailbox, Messages, testing::Values(0, 1, 2));

}  // namespace
}  // namespace dpuo::test
