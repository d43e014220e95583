// Blocks that go from host to host, with export_stand_in.cpp in the adapter's place.
#include <dlfcn.h>

#include <csignal>
#include <latch>
#include <mutex>

#include "common/sys/deadline.hpp"
#include "common/sys/file.hpp"
#include "tests/unit/client/loopback.hpp"
#include "tests/unit/data/post.hpp"

namespace dpuo::test {
namespace {

class Unstaged : public Loopback {
 protected:
  static constexpr uint64_t kBlockBytes = 1 << 20;
  static constexpr size_t kChunksPerBlock = 8;

  Unstaged() {
    // The library takes the UCX that the program has loaded under this name.
    EXPECT_NE(dlopen(DPUO_STAND_IN_PATH, RTLD_NOW), nullptr);
    setenv("DPU_OFFLOAD_LIBUCP", DPUO_STAND_IN_PATH, 1);
    setenv("EXPORT_STAND_IN", folder_.c_str(), 1);
  }

  void start_with_stand_in(size_t count) {
    start(count, {"env", "LD_PRELOAD=" DPUO_STAND_IN_PATH, DPUO_DAEMON_PATH, "--avoid-staging"});
  }
  void tell_stand_in(const std::string& what) const { create_file(folder_ + "/" + what, "", 0600); }
  // Including one for each rank's probe.
  [[nodiscard]] size_t transfers(const std::string& way) const {
    const std::string path = folder_ + "/" + way;
    return file_exists(path) ? read_file(path, 1 << 20).size() : 0;
  }

  static void expect_exchange(bool avoids_staging) {
    Scenario scenario(Kind::alltoall, 2, kBlockBytes, false, 1);
    run(2, [&](const Context& context, const Group& world) {
      EXPECT_EQ(dpuo_avoids_staging(context.get()) != 0, avoids_staging);
      post(world, scenario).wait();
      EXPECT_TRUE(scenario.is_right(world.rank()));
      EXPECT_EQ(context.counters().bytes_read, 2 * kBlockBytes);
      EXPECT_EQ(context.counters().bytes_written, 2 * kBlockBytes);
    });
  }
};

TEST_F(Unstaged, EveryChunkOfALargeBlockSkipsBothPools) {
  start_with_stand_in(2);
  expect_exchange(true);
  EXPECT_EQ(transfers("sent"), 2 + 2 * kChunksPerBlock);
  EXPECT_EQ(transfers("received"), 2 + 2 * kChunksPerBlock);
}

TEST_F(Unstaged, EveryCollectiveIsRight) {
  start_with_stand_in(3);
  std::vector<Scenario> scenarios;
  for (const Kind kind : all_kinds()) {
    for (const bool in_place : {false, true}) scenarios.emplace_back(kind, 5, 300004, in_place, 2);
  }
  run(5, [&](const Context& /*context*/, const Group& world) {
    for (Scenario& scenario : scenarios) {
      post(world, scenario).wait();
      EXPECT_TRUE(scenario.is_right(world.rank())) << scenario.text();
    }
  });
  EXPECT_GT(transfers("sent"), 100U);
  EXPECT_GT(transfers("received"), 100U);
}

TEST_F(Unstaged, SmallBlocksAreStaged) {
  start_with_stand_in(2);
  Scenario scenario(Kind::alltoall, 2, 100000, false, 1);
  run(2, [&](const Context& /*context*/, const Group& world) {
    post(world, scenario).wait();
    EXPECT_TRUE(scenario.is_right(world.rank()));
  });
  EXPECT_EQ(transfers("sent"), 2U);
}

TEST_F(Unstaged, IsOffUnlessTheSiteAsks) {
  start(2, {"env", "LD_PRELOAD=" DPUO_STAND_IN_PATH, DPUO_DAEMON_PATH});
  expect_exchange(false);
  EXPECT_EQ(transfers("sent"), 0U);
}

TEST_F(Unstaged, AnAdapterThatDoesNotExportMeansStaging) {
  start_with_stand_in(2);
  tell_stand_in("refuse-export");
  expect_exchange(false);
  EXPECT_EQ(transfers("sent"), 0U);
}

TEST_F(Unstaged, AnAdapterThatDoesNotImportMeansStaging) {
  start_with_stand_in(2);
  tell_stand_in("refuse-import");
  expect_exchange(false);
  EXPECT_EQ(transfers("sent"), 0U);
}

TEST_F(Unstaged, AProbeWithWrongDataMeansStaging) {
  start_with_stand_in(2);
  tell_stand_in("corrupt");
  expect_exchange(false);
  EXPECT_EQ(transfers("received"), 2U);
}

TEST_F(Unstaged, ARefusalAfterTheProbeMeansStaging) {
  start_with_stand_in(2);
  std::latch probed(2);
  std::once_flag once;
  Scenario scenario(Kind::alltoall, 2, kBlockBytes, false, 1);
  run(2, [&](const Context& context, const Group& world) {
    probed.arrive_and_wait();
    std::call_once(once, [this] { tell_stand_in("refuse-import"); });
    EXPECT_EQ(dpuo_avoids_staging(context.get()), 1);
    post(world, scenario).wait();
    EXPECT_TRUE(scenario.is_right(world.rank()));
  });
  EXPECT_EQ(transfers("sent"), 2U);
}

TEST_F(Unstaged, ADpuThatStagesWorksWithOneThatDoesNot) {
  start_with_stand_in(2);
  Scenario scenario(Kind::alltoall, 2, kBlockBytes, false, 1);
  std::latch posted(1);
  run(2, [&](const Context& /*context*/, const Group& world) {
    if (world.rank() == 1) {
      posted.wait();
      tell_stand_in("refuse-export");
    }
    Request request = post(world, scenario);
    if (world.rank() == 0) posted.count_down();
    request.wait();
    EXPECT_TRUE(scenario.is_right(world.rank()));
  });
  EXPECT_EQ(transfers("sent"), 2 + kChunksPerBlock);
}

TEST_F(Unstaged, ImportsAreGoneBeforeARankHearsOfAFailure) {
  start_with_stand_in(3);
  Scenario scenario(Kind::alltoall, 3, 8 * kBlockBytes, false, 1);
  run(3, [&](const Context& /*context*/, const Group& world) {
    const std::string error = error_of([&] {
      for (int round = 0;; ++round) {
        const size_t before = transfers("sent");
        Request request = post(world, scenario);
        if (round == 1 && world.rank() == 0) {
          for (const Deadline end(std::chrono::seconds(30)); transfers("sent") == before;) {
            ASSERT_FALSE(end.passed());
          }
          signal(2, SIGTERM);
        }
        request.wait();
      }
    });
    EXPECT_TRUE(contains(error, "daemon on bf2")) << error;
  });
}

}  // namespace
}  // namespace dpuo::test
