#include "client/mpi/standby/tcp_wires.hpp"

#include <gtest/gtest.h>

#include "common/sys/socket.hpp"

namespace dpuo::mpi {
namespace {

using namespace std::chrono_literals;

class TwoWires : public testing::Test {
 protected:
  void listen(const std::string& first_key, const std::string& second_key) {
    ends[0].emplace(0, first_key, "127.0.0.1");
    ends[1].emplace(1, second_key, "127.0.0.1");
    for (auto& end : ends) end->set_addresses({ends[0]->address(), ends[1]->address()});
  }

  bool exchange_until(const auto& condition) {
    const TcpWires::Listener listener{
        [this](const std::string& cause) { causes.push_back(cause); },
        [this](uint32_t from, const Frame& frame) { heard.at(from) += frame.body; }};
    for (const Deadline deadline(30s); !condition() && !deadline.passed();) {
      for (auto& end : ends) end->exchange(1ms, listener);
    }
    return condition();
  }

  std::array<std::optional<TcpWires>, 2> ends;
  std::vector<std::string> causes;
  std::array<std::string, 2> heard;  // by sender
};

TEST_F(TwoWires, RanksThatCallEachOtherAtOnceHearAllInOrder) {
  listen("key", "key");
  std::string all;
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    all += std::string(200'000, letter);
    for (const uint32_t rank : {0, 1})
      ends[rank]->send(1 - rank, {7, std::string(200'000, letter)});
  }
  ends[0]->call(1, "the cause");
  EXPECT_TRUE(ends[0]->is_full());
  EXPECT_TRUE(exchange_until([&] { return heard[0] == all && heard[1] == all; }));
  EXPECT_FALSE(ends[0]->is_full());
  EXPECT_EQ(std::ranges::count(causes, "the cause"), 1);
}

TEST_F(TwoWires, ACallerSendsNothingToOneWithAnotherKey) {
  listen("key", "another");
  ends[0]->send(1, {7, "private"});
  EXPECT_THROW(exchange_until([&] { return !causes.empty(); }), Error);
  EXPECT_TRUE(causes.empty() && heard[0].empty());
}

TEST_F(TwoWires, ACallerWithoutTheKeyIsDroppedAndHarmsNobody) {
  listen("key", "key");
  const Fd stranger = tcp_connect("127.0.0.1", ends[1]->address().port, 5s);
  const Frame greeting{467, wire::encode(std::string("nonce"), std::string(32, 'x'), uint32_t{0},
                                         std::string("lie"))};
  send_frame(stranger.get(), greeting, 5s);
  ends[0]->send(1, {7, "first"});
  EXPECT_TRUE(exchange_until([&] { return heard[0] == "first"; }));
  receive_frame(stranger.get(), 5s);
  send_frame(stranger.get(), greeting, 5s);
  ends[0]->send(1, {7, ", second"});
  EXPECT_TRUE(exchange_until([&] { return heard[0] == "first, second"; }));
  EXPECT_EQ(causes.size(), 1U);
  FrameBuffer rest;
  EXPECT_TRUE(exchange_until([&] { return !rest.read_from(stranger.get()); }));
  EXPECT_FALSE(rest.next());
}

TEST_F(TwoWires, ARankThatHasGoneIsNamed) {
  listen("key", "key");
  ends[1]->close();
  ends[0]->send(1, {7, ""});
  try {
    exchange_until([] { return false; });
    ADD_FAILURE() << "no error";
  } catch (const Error& error) {
    EXPECT_TRUE(std::string(error.what()).starts_with("cannot reach rank 1 at 127.0.0.1:"))
        << error.what();
  }
}

}  // namespace
}  // namespace dpuo::mpi
