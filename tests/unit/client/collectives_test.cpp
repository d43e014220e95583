#include <poll.h>
#include <sys/mman.h>

#include <algorithm>
#include <deque>
#include <latch>
#include <numeric>
#include <thread>

#include "tests/unit/client/loopback.hpp"
#include "tests/unit/data/post.hpp"

namespace dpuo::test {
namespace {

using Collectives = Loopback;
constexpr uint64_t kMiB = 1 << 20;

std::vector<uint32_t> first_ranks(uint32_t count) {
  std::vector<uint32_t> ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

TEST_F(Collectives, AllAreRightWithUnevenRanks) {
  start(3);
  std::deque<Scenario> scenarios;
  for (const Kind kind : all_kinds()) {
    for (const uint64_t bytes : {0, 4, 20000, 300004}) {
      for (const bool in_place : {false, true}) {
        scenarios.emplace_back(kind, 5, bytes, in_place, scenarios.size());
      }
    }
  }
  run(5, [&](const Context& context, const Group& world) {
    for (Scenario& scenario : scenarios) {
      post(world, scenario).wait();
      EXPECT_TRUE(scenario.is_right(world.rank())) << scenario.text();
    }
    // Empty ones never reach the daemon, and the v-forms may be empty by chance.
    EXPECT_GE(context.counters().operations, 48U);
    EXPECT_LE(context.counters().operations, 60U);
  });
}

TEST_F(Collectives, PersistentOnesRunAgainAndAgainInAnyOrder) {
  start(3);
  std::deque<Scenario> scenarios;
  for (const Kind kind : all_kinds()) {
    for (const bool in_place : {false, true}) {
      scenarios.emplace_back(kind, 4, 150000, in_place, scenarios.size());
    }
  }
  run(4, [&](const Context& context, const Group& world) {
    std::vector<Request> requests;
    std::vector<std::vector<char>> inputs;
    {
      const Group group = context.group({0, 1, 2, 3}, 1);
      for (Scenario& scenario : scenarios) {
        requests.push_back(prepare(group, scenario));
        inputs.push_back(scenario.ranks[world.rank()].recv);
        EXPECT_TRUE(requests.back().test());
      }
    }
    EXPECT_EQ(context.counters().operations, 0U);
    std::vector<uint32_t> order = first_ranks(scenarios.size());
    std::mt19937 random(world.rank());
    for (int round = 0; round < 3; ++round) {
      std::shuffle(order.begin(), order.end(), random);
      for (const uint32_t i : order) {
        std::copy(inputs[i].begin(), inputs[i].end(),
                  scenarios[i].ranks[world.rank()].recv.begin());
        requests[i].start();
      }
      for (const uint32_t i : order) {
        requests[i].wait();
        EXPECT_TRUE(scenarios[i].is_right(world.rank())) << scenarios[i].text();
      }
    }
    EXPECT_GE(context.counters().operations, 3 * 18U);
  });
}

// Over RDMA, chunks travel this way.
TEST_F(Collectives, ChunksMayComeByRendezvous) {
  setenv("DPU_OFFLOAD_UCX_RNDV_THRESH", "1024", 1);
  start(3);
  unsetenv("DPU_OFFLOAD_UCX_RNDV_THRESH");
  for (const Kind kind : {Kind::alltoall, Kind::allreduce}) {
    Scenario scenario(kind, 4, 2 * kMiB, true, 1);
    run(4, [&](const Context& context, const Group& world) {
      post(world, scenario).wait();
      EXPECT_TRUE(scenario.is_right(world.rank())) << scenario.text();
      EXPECT_EQ(context.counters().operations, 1U);
    });
  }
}

TEST_F(Collectives, TheDaemonsCountWhatTheyMove) {
  start(2);
  Scenario scenario(Kind::alltoall, 4, kMiB, false, 1);
  std::latch all_done(4);
  run(4, [&](const Context& context, const Group& world) {
    post(world, scenario).wait();
    all_done.arrive_and_wait();
    const dpuo_counters counters = context.counters();
    EXPECT_EQ(counters.operations, 1U);
    EXPECT_EQ(counters.bytes_read, 4 * kMiB);
    EXPECT_EQ(counters.bytes_written, 4 * kMiB);
    EXPECT_EQ(counters.bytes_sent, 4 * kMiB);
    EXPECT_STREQ(context.service(3).dpu, "bf1");
    EXPECT_EQ(context.service(2).index, 0U);
  });
}

TEST_F(Collectives, HundredsOnGroupsInDifferentOrdersAndFreedEarly) {
  start(3);
  std::deque<Scenario> scenarios;
  for (size_t i = 0; i < 300; ++i) {
    scenarios.emplace_back(all_kinds()[i % 10], 4, 40000, i % 20 < 10, i);
  }
  run(4, [&](const Context& context, const Group& world) {
    std::vector<uint32_t> order = first_ranks(scenarios.size());
    std::shuffle(order.begin(), order.end(), std::mt19937(world.rank()));
    std::vector<Request> requests;
    requests.reserve(order.size());
    for (const uint32_t i : order) {
      requests.push_back(post(context.group({3, 1, 0, 2}, i), scenarios[i]));
    }
    for (Request& request : requests) request.wait();
    const uint32_t rank = context.group({3, 1, 0, 2}, 0).rank();
    for (const Scenario& scenario : scenarios) EXPECT_TRUE(scenario.is_right(rank));
    EXPECT_GE(context.counters().operations, 270U);
  });
}

TEST_F(Collectives, ThreadsShareAContext) {
  start(2);
  std::vector<std::deque<Scenario>> by_thread(3);
  for (size_t i = 0; i < 150; ++i) {
    by_thread[i % 3].emplace_back(all_kinds()[i % 10], 2, 30000, false, i);
  }
  run(2, [&](const Context& context, const Group& world) {
    std::vector<std::jthread> threads;
    threads.reserve(by_thread.size());
    for (size_t index = 0; index < by_thread.size(); ++index) {
      threads.emplace_back([&, index] {
        const Group group = context.group({0, 1}, index);
        for (Scenario& scenario : by_thread[index]) {
          Request request = post(group, scenario);
          while (index == 0 ? !request.test() : !request.wait()) std::this_thread::yield();
          EXPECT_TRUE(scenario.is_right(world.rank()));
        }
      });
    }
  });
}

TEST_F(Collectives, AWaitTimesOutAndTheDescriptorWakes) {
  start(2);
  Scenario scenario(Kind::allreduce, 2, 1000, false, 1);
  std::latch timed_out(1);
  run(2, [&](const Context& context, const Group& world) {
    if (world.rank() == 1) timed_out.wait();
    Request request = post(world, scenario);
    if (world.rank() == 0) {
      EXPECT_FALSE(request.wait(20));
      timed_out.count_down();
    }
    while (!request.test()) {
      pollfd entry{context.fd(), POLLIN, 0};
      ASSERT_TRUE(!context.arm() || poll(&entry, 1, 60000) == 1);
    }
    EXPECT_TRUE(scenario.is_right(world.rank()));
  });
}

// The block is over 2 GiB and read-only, and another lies beyond 4 GiB.
TEST_F(Collectives, GigabytesPassThroughABoundedDaemon) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer's shadow memory would take tens of GiB";
#endif
  start(2);
  constexpr uint64_t kBytes = 2050 * kMiB;
  constexpr uint64_t kOffset = 4100 * kMiB;
  run(2, [&](const Context& context, const Group& world) {
    const bool sends = world.rank() == 0;
    constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void* mapping = mmap(nullptr, kOffset + 1, PROT_READ | PROT_WRITE, kFlags, -1, 0);
    ASSERT_NE(mapping, MAP_FAILED);
    madvise(mapping, kOffset, MADV_HUGEPAGE);
    char* buffer = static_cast<char*>(mapping);
    if (sends) {
      buffer[kBytes - 1] = 'a';
      mprotect(buffer, kOffset, PROT_READ);
    }
    char own = 'b';
    const std::vector<uint64_t> send_bytes{0, sends ? kBytes : 1};
    const std::vector<uint64_t> recv_bytes{sends ? 0 : kBytes, sends ? 0U : 1U};
    const std::vector<int64_t> send_offsets{0, 0};
    const std::vector<int64_t> recv_offsets{0, kOffset};
    world
        .post(dpuo_ialltoallv, sends ? buffer : &own, send_bytes.data(), send_offsets.data(),
              buffer, recv_bytes.data(), recv_offsets.data())
        .wait();
    EXPECT_EQ(context.counters().bytes_written, sends ? 0 : kBytes + 1);
    EXPECT_TRUE(sends || (buffer[kBytes - 1] == 'a' && buffer[kOffset] == 'b'));
    munmap(mapping, kOffset + 1);
  });
#ifndef __SANITIZE_ADDRESS__
  EXPECT_LT(std::max(memory_of(0, "VmHWM"), memory_of(1, "VmHWM")), (8 + 30) * kMiB);
#endif
}

TEST_F(Collectives, BadArgumentsPostNothing) {
  start(1);
  run(1, [&](const Context& context, const Group& world) {
    uint32_t value = 7;
    const auto refused = [&](auto function, auto... args) {
      return error_of([&] { world.post(function, args...).wait(); });
    };
    EXPECT_EQ(refused(dpuo_ibcast, &value, 4, 1), "-1: root 1 is not in a group of 1");
    EXPECT_TRUE(contains(refused(dpuo_ialltoall, &value, nullptr, 4), "-1: alltoall got NULL"));
    EXPECT_TRUE(contains(refused(dpuo_iallreduce, DPUO_IN_PLACE, &value, 1, DPUO_FLOAT, DPUO_BOR),
                         "-1: this reduction is not defined"));
    EXPECT_TRUE(
        contains(refused(dpuo_iallreduce, DPUO_IN_PLACE, &value, 1UL << 62, DPUO_INT32, DPUO_SUM),
                 "16 TiB"));
    EXPECT_TRUE(contains(refused(dpuo_notify, 5, 0, &value, 4), "-1: rank 5 is not in a group"));
    EXPECT_TRUE(contains(error_of([&] { (void)context.group({1}, 0); }), "no world rank 1"));

    EXPECT_EQ(refused(dpuo_iallreduce, DPUO_IN_PLACE, &value, 1, DPUO_UINT32, DPUO_SUM), "");
    EXPECT_EQ(context.counters().operations, 1U);
  });
}

TEST_F(Collectives, DaemonsServeProgramAfterProgramAndSeveralAtOnce) {
  start(3);
  const auto programs = [] {
    for (uint64_t round = 0; round < 8; ++round) {
      Scenario scenario(all_kinds()[round], 3, 200000, false, round);
      run(3, [&](const Context& /*context*/, const Group& world) {
        post(world, scenario).wait();
        EXPECT_TRUE(scenario.is_right(world.rank()));
      });
    }
  };
  const std::jthread other(programs);
  programs();
}

}  // namespace
}  // namespace dpuo::test
