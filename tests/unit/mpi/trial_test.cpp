#include "client/mpi/policy/trial.hpp"

#include <gtest/gtest.h>

#include <functional>

namespace dpuo::mpi {
namespace {

// A program that waits after each call, and loses cost(turn, on the DPU) nanoseconds in it.
struct Program {
  Finding run_trial(const std::function<uint64_t(uint64_t, bool)>& cost) {
    do {
      trial.begin_turn(reading, 1);
      reading.lost_ns += cost(trial.turn(), trial.takes_dpu());
      ++reading.waits;
    } while (trial.turn() != Trial::kTurns);
    const Finding found = trial.finding();
    trial.conclude(found, found.affordable_pause());
    return found;
  }

  Trial trial;
  Reading reading;
};

auto costs(uint64_t dpu, uint64_t host) {
  return [=](uint64_t /*turn*/, bool on_dpu) { return on_dpu ? dpu : host; };
}

TEST(Trial, BeginsOnTheDpuAndKeepsTheFasterRoute) {
  Program program;
  program.trial.begin_turn({}, 1);
  EXPECT_TRUE(program.trial.takes_dpu());
  const Finding found = program.run_trial(costs(2000, 1000));
  EXPECT_EQ(found.dpu(), 2000);
  EXPECT_EQ(found.host, 1000);
  EXPECT_FALSE(program.trial.takes_dpu());
  program.run_trial(costs(100, 1000));
  EXPECT_TRUE(program.trial.takes_dpu());
}

TEST(Trial, ASenderLeavesTheHostEarlyOnlyIfItLoses) {
  for (const auto& [host_ns, host_turns] : {std::pair{3000, 4}, {1000, 7}}) {
    Trial trial;
    Reading reading;
    int on_host = 0;
    do {
      trial.begin_turn(reading, 1);
      trial.leave_host_if_it_loses();
      on_host += trial.takes_dpu() ? 0 : 1;
      reading.lost_ns += trial.takes_dpu() ? 2000 : host_ns;
      ++reading.waits;
    } while (trial.turn() != Trial::kTurns);
    EXPECT_EQ(on_host, host_turns);
    EXPECT_EQ(trial.finding().host, host_ns);
    EXPECT_EQ(trial.finding().dpu(), 2000);
  }
}

TEST(Trial, SendersThatFoundDifferentThingsStillMeetInTheirTrials) {
  const Finding close{.dpu_before = 1060, .host = 1000, .dpu_after = 1060, .ranks = 1};
  const Finding far{.dpu_before = 1500, .host = 1000, .dpu_after = 1500, .ranks = 1};
  EXPECT_EQ(next_trial_of_messages(0, close, false), 128);
  EXPECT_EQ(next_trial_of_messages(384, close, false), 512);
  EXPECT_EQ(next_trial_of_messages(128, far, false), 512);
  EXPECT_EQ(next_trial_of_messages(128, close, true), 512);
  EXPECT_EQ(next_trial_of_messages(512, close, true), 1024);
  EXPECT_EQ(next_trial_of_messages(4096, close, true), 6144);
}

TEST(Trial, TheDpuWinsATie) {
  Program program;
  program.run_trial(costs(1000, 990));
  EXPECT_TRUE(program.trial.prefers_dpu());
}

TEST(Trial, NeitherOneSlowCallNorAChangeOfPaceDecides) {
  Program disturbed;
  disturbed.run_trial([](uint64_t turn, bool on_dpu) {
    return turn == 12 ? 90000 : on_dpu ? 2000 : 1000;
  });
  EXPECT_FALSE(disturbed.trial.prefers_dpu());
  Program speeding_up;
  speeding_up.run_trial(
      [](uint64_t turn, bool on_dpu) { return (turn < 8 ? 9000 : 0) + (on_dpu ? 500 : 1000); });
  EXPECT_TRUE(speeding_up.trial.prefers_dpu());
}

TEST(Trial, TrialsCostUnderTwoPercent) {
  for (const auto& [dpu, host] :
       {std::pair{2100, 1000}, {1000, 2100}, {1100, 1000}, {1000, 1010}}) {
    Program program;
    program.run_trial(costs(dpu, host));
    const Reading before = program.reading;
    program.run_trial(costs(dpu, host));
    const uint64_t best = (program.reading.waits - before.waits) * std::min(dpu, host);
    EXPECT_LT(program.reading.lost_ns - before.lost_ns, best * 102 / 100);
  }
}

TEST(Trial, AVetoOrALackOfSamplesChangesNothing) {
  Finding found{2000, 1000, 2000, 45, 45, 1, /*vetoes=*/1};
  EXPECT_TRUE(found.favours_dpu(true));
  found.vetoes = 0;
  EXPECT_FALSE(found.favours_dpu(true));

  Trial never_waits;
  for (uint64_t turn = 0; turn <= Trial::kTurns; ++turn) never_waits.begin_turn({turn, 0}, 1);
  EXPECT_FALSE(never_waits.finding().is_valid());
}

}  // namespace
}  // namespace dpuo::mpi
