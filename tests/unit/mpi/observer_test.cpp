#include "client/mpi/report/observer.hpp"

#include <gtest/gtest.h>

namespace dpuo::mpi {
namespace {

#define DPUO_PLACE(name) (offsetof(Host, name) / sizeof(void*))

// A rank whose time is what the test says. In its profile a mebibyte takes 10 ms. For messages only
// the DPU can hide that, and its broadcasts take half as long.
class Observed : public testing::Test {
 protected:
  static constexpr uint64_t kMs = 1'000'000;
  static constexpr uint64_t kBytes = 1 << 20;

  Observer::Span pass(uint64_t time) { return {std::exchange(now, now + time), now}; }
  void post(size_t function, bool sends) {
    pending.push_back(MPI_REQUEST_NULL + 1 + static_cast<int>(pending.size()));
    observer.add_call(function, pass(0), {Route::advising, kBytes, true, sends ? kBytes : 0},
                      pending.back(), false);
  }
  void post_exchange() {
    post(DPUO_PLACE(Irecv), false);
    post(DPUO_PLACE(Isend), true);
  }
  void wait_all(uint64_t time) {
    observer.add_wait(DPUO_PLACE(Waitall), pass(time), pending,
                      std::vector(pending.size(), MPI_REQUEST_NULL), true);
    pending.clear();
  }
  void block(size_t function, Route route, uint64_t time) {
    observer.add_call(function, pass(time), {route, kBytes, true, kBytes}, MPI_REQUEST_NULL, false);
  }
  Gains gains() { return observer.snapshot(now).gains; }

  Profile profile{{{"send", kBytes, 10 * kMs, 10 * kMs, 20 * kMs, 10 * kMs},
                   {"bcast", kBytes, 10 * kMs, 5 * kMs, 20 * kMs, 10 * kMs},
                   {"alltoall", kBytes, 10 * kMs, 11 * kMs, 20 * kMs, 11 * kMs}}};
  Observer observer{false, profile};
  uint64_t now = 1;
  std::vector<MPI_Request> pending;
};

TEST_F(Observed, AWaitForALateRankIsInTheBoundButNotInThePrediction) {
  post_exchange();
  pass(100 * kMs);
  wait_all(80 * kMs);
  EXPECT_EQ(gains().overlap, 80 * kMs);
  EXPECT_EQ(gains().predicted, 10 * kMs);
}

TEST_F(Observed, MessagesOfOneWaitShareTheLink) {
  for (int i = 0; i < 3; ++i) post_exchange();
  pass(15 * kMs);
  wait_all(30 * kMs);
  EXPECT_EQ(gains().predicted, 15 * kMs);
}

TEST_F(Observed, TestsInALoopGainATransferOnlyOnce) {
  post_exchange();
  pass(100 * kMs);
  for (int i = 0; i < 50; ++i)
    observer.add_wait(DPUO_PLACE(Testall), pass(kMs), pending, pending, false);
  EXPECT_EQ(gains().predicted, 10 * kMs);
}

TEST_F(Observed, ABlockingCallGainsOnlyWhereTheDpuIsFaster) {
  block(DPUO_PLACE(Alltoall), Route::blocking, 30 * kMs);
  EXPECT_EQ(gains().blocking, 0U);
  block(DPUO_PLACE(Bcast), Route::blocking, 30 * kMs);
  EXPECT_EQ(gains().blocking, 15 * kMs);
  EXPECT_EQ(gains().predicted_blocking, 5 * kMs);
  EXPECT_EQ(gains().overlap, 0U);
}

TEST_F(Observed, ManyShortCallsOutweighALongOne) {
  block(DPUO_PLACE(Bcast), Route::blocking, 30 * kMs);
  for (int i = 0; i < 10'000; ++i) block(DPUO_PLACE(Allreduce), Route::small, kMs / 100);
  const std::vector<CallSite> sites = observer.snapshot(now).sites;
  ASSERT_EQ(sites.size(), 2U);
  EXPECT_EQ(sites[0].function, "MPI_Allreduce");
  EXPECT_EQ(sites[0].lost, 100 * kMs);
  EXPECT_LT(sites[0].samples, 1000U);
  EXPECT_EQ(sites[1].lost, 30 * kMs);
}

TEST_F(Observed, ASnapshotShowsTheCallThatHasNotReturned) {
  observer.enter(DPUO_PLACE(Recv), now);
  const FunctionTotals inside = observer.snapshot(now + 7 * kMs).functions.at(0);
  EXPECT_EQ(std::tuple(inside.name, inside.in_mpi, inside.ranks_inside),
            std::tuple("MPI_Recv", 7 * kMs, 1U));
  observer.leave();
  EXPECT_TRUE(observer.snapshot(now + 7 * kMs).functions.empty());
}

}  // namespace
}  // namespace dpuo::mpi
