#include <gtest/gtest.h>

#include <numeric>

#include "tests/unit/daemon/simulator.hpp"

namespace dpuo::test {
namespace {

// The parameter is the receiver: rank 0 itself, its neighbour on the node, or a rank elsewhere.
class Messages : public testing::TestWithParam<uint32_t> {
 protected:
  explicit Messages(size_t pool_bytes = kMinPoolBytes) : simulator_({0, 0, 1}, 1, pool_bytes) {}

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

INSTANTIATE_TEST_SUITE_P(Mailbox, Messages, testing::Values(0, 1, 2));

// To a rank on another node, whose pool can spare eight buffers.
class MessagesAhead : public Messages {
 protected:
  static constexpr size_t kSpareBytes = 8 * kBufferBytes;

  MessagesAhead() : Messages(kMinPoolBytes + kSpareBytes) { simulator_.sends_go_ahead = true; }
};

TEST_P(MessagesAhead, ASendEndsBeforeItsReceiveIsPosted) {
  const std::vector<char> expected = pattern(kSpareBytes, 1);
  std::vector<char> data = expected;
  const auto sent = send(0, data);
  simulator_.run();
  EXPECT_TRUE(sent->completed);
  std::fill(data.begin(), data.end(), 0);
  std::vector<char> got(data.size());
  const auto received = receive(0, got);
  simulator_.run();
  EXPECT_TRUE(received->completed);
  EXPECT_EQ(got, expected);
  EXPECT_EQ(simulator_.network_bytes, kSpareBytes);
  EXPECT_TRUE(simulator_.clean());
}

TEST_P(MessagesAhead, TheReceiveMayComeAtAnyMomentAndWithAnyRoom) {
  uint64_t number = 0;
  for (size_t steps = 0; steps < 40; ++steps) {
    for (const size_t room : {0, 200000, 700000}) {
      std::vector<char> data = pattern(600000, static_cast<char>(number));
      std::vector<char> got(room, 'x');
      const auto sent = send(number, data);
      simulator_.run(steps);
      const auto received = receive(number++, got);
      simulator_.run();
      ASSERT_TRUE(sent->completed && received->completed);
      EXPECT_EQ(received->length, data.size());
      data.resize(room, 'x');
      ASSERT_EQ(got, data);
    }
  }
  EXPECT_TRUE(simulator_.clean());
}

TEST_P(MessagesAhead, WhatFindsNoRoomWaitsAndHoldsNothingUp) {
  std::vector<char> first = pattern(kSpareBytes, 1);
  std::vector<char> second = pattern(3 * kSpareBytes, 2);
  std::vector<char> third = pattern(1, 3);
  send(0, first);
  const auto waiting = send(1, second);
  const auto small = send(2, third);
  simulator_.run();
  EXPECT_FALSE(waiting->completed || small->completed);
  std::vector<char> got(second.size());
  receive(1, got);
  simulator_.run();
  EXPECT_EQ(got, second);
}

TEST_P(MessagesAhead, AWithdrawalMayCrossTheGrant) {
  std::vector<char> data = pattern(100, 6);
  const auto sent = send(0, data);
  EXPECT_TRUE(simulator_.mailbox_of(0).withdraw(id(0), Kind::send));
  simulator_.run();
  EXPECT_TRUE(sent->withdrawn);
  EXPECT_EQ(simulator_.network_bytes, 0U);
}

TEST_P(MessagesAhead, AnExportedBufferWaitsSoThatItNeedNotBeStaged) {
  simulator_.exports = true;
  std::vector<char> data = pattern(kSpareBytes, 1);
  send(0, data);
  simulator_.run();
  EXPECT_EQ(simulator_.network_bytes, 0U);
}

INSTANTIATE_TEST_SUITE_P(Mailbox, MessagesAhead, testing::Values(2));

}  // namespace
}  // namespace dpuo::test
