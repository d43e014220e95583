#include "launcher/host/places.hpp"

#include "launcher/protocol/agent_messages.hpp"
#include "tests/unit/support.hpp"

namespace dpuo::launcher {
namespace {

// Takes places until one is refused, and returns how many it got.
size_t take_all(std::vector<Claim>& held, Claim claim, uint32_t user_share = Policy{}.user_share) {
  for (size_t taken = 0;; ++taken) {
    try {
      check_place(held, claim, user_share);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Errc::busy);
      return taken;
    }
    held.push_back(claim);
  }
}

TEST(Places, EachUserLeavesAsManyAsTheyTake) {
  std::vector<Claim> held;
  EXPECT_EQ(take_all(held, {1, true}), 48U);
  EXPECT_EQ(take_all(held, {2, true}), 24U);
  EXPECT_EQ(take_all(held, {3, true}), 12U);
  EXPECT_TRUE(fails_with("already have 48 sets", [&] { check_place(held, {1, true}, 50); }));
}

TEST(Places, JobsThatDidNotAskLeaveHalfToThoseThatDo) {
  std::vector<Claim> held;
  EXPECT_EQ(take_all(held, {1, false}), 24U);
  for (uint32_t uid = 2; uid < 100; ++uid) take_all(held, {uid, false});
  EXPECT_EQ(held.size(), 48U);
  EXPECT_TRUE(fails_with("kept for jobs that ask", [&] { check_place(held, {100, false}, 50); }));
  EXPECT_EQ(take_all(held, {1, true}), 24U);
}

TEST(Places, ASiteMayLetOneUserHaveThemAll) {
  std::vector<Claim> held;
  EXPECT_EQ(take_all(held, {1, true}, 100), kPlacesOnDpu);
  EXPECT_TRUE(fails_with("all 96 places", [&] { check_place(held, {2, true}, 100); }));
}

}  // namespace
}  // namespace dpuo::launcher
