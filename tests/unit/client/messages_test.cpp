#include <latch>
#include <list>

#include "tests/unit/client/loopback.hpp"

namespace dpuo::test {
namespace {

using Sends = Loopback;

TEST_F(Sends, MatchByTagInTheOrderOfTheirPosts) {
  start(2);
  run(3, [&](const Context& context, const Group& world) {
    const auto fill = [](uint32_t from, uint32_t tag, uint32_t i) {
      return std::string(100000 * i, static_cast<char>(from * 16 + tag * 4 + i));
    };
    std::list<std::string> buffers;
    std::vector<Request> requests;
    std::vector<std::pair<std::string, const std::string*>> expected;
    // Every rank sends to every rank, itself too. Tags are received in the other order.
    for (uint32_t peer = 0; peer < 3; ++peer) {
      for (uint32_t n = 0; n < 6; ++n) {
        std::string& out = buffers.emplace_back(fill(world.rank(), n / 3, n % 3));
        std::string& in = buffers.emplace_back(250000, '-');
        requests.push_back(world.post(dpuo_isend, out.data(), out.size(), peer, n / 3));
        requests.push_back(world.post(dpuo_irecv, in.data(), in.size(), peer, 1 - n / 3));
        expected.emplace_back(fill(peer, 1 - n / 3, n % 3), &in);
      }
    }
    for (Request& request : requests) request.wait();
    for (size_t i = 0; i < expected.size(); ++i) {
      std::string& wanted = expected[i].first;
      EXPECT_EQ(requests[2 * i + 1].message_bytes(), wanted.size());
      wanted.resize(250000, '-');
      EXPECT_TRUE(*expected[i].second == wanted) << i;
    }
    EXPECT_EQ(context.counters().operations, 36U);
  });
}

TEST_F(Sends, PersistentOnesMatchPlainOnesAndATruncationIsThatRequestsAlone) {
  start(2);
  run(2, [&](const Context& /*context*/, const Group& world) {
    std::array<int, 2> values{};
    if (world.rank() == 0) {
      Request send = world.post(dpuo_send_init, values.data(), sizeof values, 1, 9);
      for (int round = 1; round <= 3; ++round) {
        values = {round, -round};
        send.start();
        send.wait();
      }
      return;
    }
    Request too_short = world.post(dpuo_irecv, values.data(), sizeof(int), 0, 9);
    EXPECT_EQ(error_of([&] { too_short.wait(); }),
              "-9: a message of 8 bytes came for a buffer of 4");
    EXPECT_EQ(values, (std::array{1, 0}));
    EXPECT_EQ(error_of([&] { too_short.start(); }), "-1: the request is not persistent");
    Request receive = world.post(dpuo_recv_init, values.data(), sizeof values, 0, 9);
    for (int round = 2; round <= 3; ++round) {
      receive.start();
      receive.wait();
      EXPECT_EQ(values, (std::array{round, -round}));
    }
  });
}

TEST_F(Sends, AReceiveEndsWhenItsSenderHasGone) {
  start(2);
  std::latch posted(1);
  run(2, [&](const Context& context, const Group& world) {
    int value = 0;
    EXPECT_TRUE(contains(error_of([&] { (void)world.post(dpuo_isend, &value, 4, 2, 0); }),
                         "-1: rank 2 is not in a group of 2"));
    if (world.rank() == 0) return posted.wait();
    Request receive = world.post(dpuo_recv_init, &value, 4, 0, 0);
    receive.start();
    EXPECT_EQ(error_of([&] { receive.start(); }), "-1: the request is still running");
    (void)context.counters();
    posted.count_down();
    EXPECT_TRUE(contains(error_of([&] { receive.wait(); }), "finalized"));
  });
}

}  // namespace
}  // namespace dpuo::test
