#include <gtest/gtest.h>

#include "client/policy/route_table.hpp"

namespace dpuo::policy {
namespace {

constexpr uint64_t kMillisecond = 1'000'000;
constexpr uint64_t kPost = 50'000;

// A link on which the DPU's transfer takes `dpu` and goes on by itself, and the host's takes `host`
// and moves only in the wait. Each route's first call is slow.
struct Machine {
  uint64_t host;
  uint64_t dpu;
  std::array<bool, 2> is_warm{};

  uint64_t loss(bool on_dpu, uint64_t window) {
    const uint64_t time =
        (on_dpu ? dpu : host) + (std::exchange(is_warm[on_dpu], true) ? 0 : host / 2);
    return kPost + (on_dpu ? time - std::min(time, window) : time);
  }

  // Returns how many of the calls ran on the DPU.
  int run(Series& series, int calls, uint64_t window) {
    int on_dpu = 0;
    for (int call = 0; call < calls; ++call) {
      on_dpu += series.on_dpu() ? 1 : 0;
      series.add(series.on_dpu(), loss(series.on_dpu(), window), window);
      series.review(series.take_timing(), 1);
    }
    return on_dpu;
  }
};

constexpr Machine kSlowLink{10 * kMillisecond, 10 * kMillisecond + kMillisecond / 2};
constexpr Machine kFastLink{kMillisecond, 3 * kMillisecond};

TEST(Series, CallsThatAreHiddenNeverTryTheHost) {
  Series series(std::nullopt);
  EXPECT_EQ(Machine(kSlowLink).run(series, 10'000, 10 * kMillisecond), 10'000);
  EXPECT_EQ(series.reason(), Series::Reason::hidden);
}

TEST(Series, CallsWithNoWindowLeaveTheDpuAfterOneAndStayAway) {
  for (Machine machine : {kSlowLink, kFastLink}) {
    Series series(std::nullopt);
    EXPECT_EQ(machine.run(series, 10'000, 1000), 1);
    EXPECT_EQ(series.reason(), Series::Reason::no_window);
  }
}

TEST(Series, ABlockingCollectiveKeepsADpuThatIsAFifthFasterAndLeavesASlowerOne) {
  Series faster(std::nullopt, /*may_win_alone=*/true);
  EXPECT_GE((Machine{10 * kMillisecond, 8 * kMillisecond}.run(faster, 1000, 0)), 970);
  Series hardly_slower(std::nullopt, /*may_win_alone=*/true);
  EXPECT_EQ(Machine(kSlowLink).run(hardly_slower, 100, 0), 2);
  Series slower(std::nullopt, /*may_win_alone=*/true);
  Machine machine = kFastLink;
  EXPECT_EQ(machine.run(slower, 100, 0), 2);
  EXPECT_EQ(slower.reason(), Series::Reason::loses_less);
  EXPECT_LE(machine.run(slower, 10'000, 0) * 2, 10'000 * 2 / 100) << "each adds two calls' time";
}

TEST(Series, ABlockingCollectiveComesBackAfterALateRankHasSpoiltItsFirstCalls) {
  Series series(std::nullopt, /*may_win_alone=*/true);
  for (int call = 0; call < 2; ++call) {
    series.add(true, 300 * kMillisecond, 0);
    series.review(series.take_timing(), 1);
  }
  Machine machine{10 * kMillisecond, 5 * kMillisecond};
  EXPECT_EQ(machine.run(series, 100, 0), 0);
  machine.run(series, 3000, 0);
  EXPECT_GE(machine.run(series, 1000, 0), 970);
}

TEST(Series, ABlockingCollectiveFollowsItsProfileUntilTheHostLosesMoreThanTheDpuWould) {
  Series series(Forecast{kFastLink.host, kFastLink.dpu, false}, /*may_win_alone=*/true);
  EXPECT_EQ(Machine(kFastLink).run(series, 1000, 0), 0);
  EXPECT_EQ(series.reason(), Series::Reason::profile);
  EXPECT_GE((Machine{10 * kMillisecond, kFastLink.dpu}.run(series, 1000, 0)), 970);
}

TEST(Series, AWindowThatOpensLaterBringsTheDpuBack) {
  Machine machine = kSlowLink;
  Series series(std::nullopt);
  machine.run(series, 50, 1000);
  EXPECT_EQ(machine.run(series, 50, 10 * kMillisecond), 49);
}

TEST(Series, ASlowerDpuIsLeftAtOnceAndCostsAtMostTwoPercentThereafter) {
  Machine machine = kFastLink;
  Series series(std::nullopt);
  EXPECT_EQ(machine.run(series, 25, kMillisecond), 2);
  const int looks = machine.run(series, 10'000, kMillisecond);
  EXPECT_GT(looks, 0);
  EXPECT_LE(looks, 10'000 * 2 / 100 * 2) << "each look adds half a call's time";
}

TEST(Series, ADpuThatHidesHalfIsKept) {
  Series series(std::nullopt);
  const int on_host = 1000 - Machine(kSlowLink).run(series, 1000, 5 * kMillisecond);
  EXPECT_LE(on_host * 4.5, 0.02 * 1000 * 10.5) << "each adds 4.5 ms to a call's 10.5";
  EXPECT_TRUE(series.on_dpu());
}

TEST(Series, OneCallThatWasHeldUpChangesNothing) {
  Machine machine = kFastLink;
  Series series(std::nullopt);
  machine.run(series, 10, 1000);
  series.add(false, 1000 * kMillisecond, 1000);
  series.review(series.take_timing(), 1);
  EXPECT_FALSE(series.on_dpu());
}

TEST(Series, AProfileSparesEveryLookThatCannotWin) {
  Series series(Forecast{kFastLink.host, kFastLink.dpu, false});
  EXPECT_EQ(Machine(kFastLink).run(series, 1000, kMillisecond), 0);
  EXPECT_EQ(series.reason(), Series::Reason::profile);
}

TEST(Profile, TheNearestRowIsScaledAndAnotherKindStandsIn) {
  const Profile profile{
      {{"alltoall", 1 << 16, 100, 300, 200, 300}, {"alltoall", 1 << 20, 1000, 1100, 2000, 1200}}};
  const auto forecast = [&](Kind kind, Form form, uint64_t bytes) {
    return forecast_for(profile, {kind, form, bytes});
  };
  EXPECT_FALSE(forecast(Kind::alltoall, Form::non_blocking, 100'000).value().favours_dpu);
  EXPECT_TRUE(forecast(Kind::bcast, Form::non_blocking, 5 << 20).value().favours_dpu);
  EXPECT_EQ(forecast(Kind::alltoall, Form::non_blocking, 5 << 20).value().host_alone, 4000U);
  EXPECT_FALSE(forecast(Kind::alltoall, Form::blocking, 1 << 20).value().favours_dpu);
  EXPECT_FALSE(forecast(Kind::allreduce, Form::non_blocking, 1 << 20));
}

class TwoTables : public testing::Test {
 protected:
  // A blocking collective. Returns whether they reviewed in it.
  bool synchronise(bool second_has_lost_dpu = false) {
    const bool is_due = tables[0].is_review_due();
    EXPECT_EQ(tables[1].is_review_due(), is_due);
    if (!is_due) return false;
    RouteTable::Sheet sum = tables[0].fill_sheet(false);
    std::ranges::transform(sum, tables[1].fill_sheet(second_has_lost_dpu), sum.begin(),
                           std::plus());
    for (RouteTable& table : tables) table.review(sum, 2);
    return true;
  }

  const Profile no_profile{};
  std::array<RouteTable, 2> tables{RouteTable(no_profile), RouteTable(no_profile)};
  const SeriesKey key{Kind::alltoall, Form::non_blocking, 1 << 20};
};

TEST_F(TwoTables, BothChangeInTheSameCallThoughOnlyOneLosesTime) {
  EXPECT_FALSE(synchronise());
  Series& first = tables[0].note_call(key);
  Series& second = tables[1].note_call(key);
  first.add(true, kPost, 0);
  second.add(true, kMillisecond, 0);
  EXPECT_TRUE(first.on_dpu() && second.on_dpu());
  EXPECT_TRUE(synchronise());
  EXPECT_FALSE(first.on_dpu() || second.on_dpu());
}

TEST_F(TwoTables, ReviewsOfFastCallsBecomeRareOnceTheRoutesAreSettled) {
  int reviews = 0;
  for (int call = 0; call < 3200; ++call) {
    for (RouteTable& table : tables) table.note_call(key).add(true, kPost, 10 * kPost);
    reviews += synchronise() ? 1 : 0;
  }
  EXPECT_GT(reviews, 50);
  EXPECT_LT(reviews, 110);
}

TEST_F(TwoTables, SlowCallsReturnToTheDpuSoonAfterAWindowAppears) {
  const auto call = [&](uint64_t window) {
    for (RouteTable& table : tables) {
      Series& series = table.note_call(key);
      series.add(series.on_dpu(), 10 * kMillisecond, window);
    }
    synchronise();
    return tables[0].all().at(key).on_dpu();
  };
  for (int i = 0; i < 100; ++i) ASSERT_FALSE(call(0));
  int on_host = 0;
  while (on_host < 100 && !call(10 * kMillisecond)) ++on_host;
  EXPECT_LT(on_host, 12);
}

TEST_F(TwoTables, APersistentRequestKeepsItsRouteWhileTheirStartsDiffer) {
  const SeriesKey persistent{Kind::bcast, Form::persistent, 1 << 20};
  Series& first = tables[0].note_call(persistent);
  tables[1].note_call(persistent);
  tables[0].note_start(77);
  first.add(true, kMillisecond, 0);
  EXPECT_TRUE(synchronise(/*second_has_lost_dpu=*/true));
  EXPECT_TRUE(first.on_dpu());
  EXPECT_FALSE(tables[0].is_dpu_lost());

  tables[1].note_start(77);
  EXPECT_TRUE(synchronise(/*second_has_lost_dpu=*/true));
  EXPECT_TRUE(tables[0].is_dpu_lost() && tables[1].is_dpu_lost());
}

TEST_F(TwoTables, ACallThatIsTakenBackLeavesThemInStep) {
  tables[1].note_call(key);
  tables[1].take_back_call();
  EXPECT_FALSE(synchronise());
  for (RouteTable& table : tables) table.note_call(key);
  EXPECT_TRUE(synchronise());
}

}  // namespace
}  // namespace dpuo::policy
