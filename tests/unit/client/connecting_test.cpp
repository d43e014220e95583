// A daemon ends after it has given its UCX address, while the other side is connecting to it.
#include <unistd.h>

#include <csignal>
#include <latch>
#include <thread>

#include "common/sys/deadline.hpp"
#include "common/sys/file.hpp"
#include "tests/unit/client/loopback.hpp"

namespace dpuo::test {
namespace {

using namespace std::chrono_literals;

class Connecting : public Loopback {
 protected:
  Connecting() {
    setenv("HOLD_BEFORE", before_.c_str(), 1);
    setenv("HOLD_AFTER", after_.c_str(), 1);
  }

  // Sends bf0 the signal when UCX next stands at `hold`, and then lets UCX go on.
  std::jthread end_at(const std::string& hold, int number) {
    create_file(hold, "", 0600);
    return std::jthread([this, hold, number] {
      const Deadline deadline(30s);
      while (read_file(hold, 100).empty() && !deadline.passed()) std::this_thread::sleep_for(1ms);
      EXPECT_FALSE(deadline.passed());
      signal(0, number);
      unlink(hold.c_str());
    });
  }

  void expect_peer_to_pass_on_the_cause(const std::string& hold) {
    start(2, {"env", "LD_PRELOAD=" DPUO_HELD_CONNECT_PATH, DPUO_DAEMON_PATH});
    std::latch told(1);
    run(2, [&](const Context& /*context*/, const Group& world) {
      if (world.rank() == 0) return told.wait();
      const std::jthread ender = end_at(hold, SIGTERM);
      char byte = 0;
      EXPECT_EQ(error_of([&] { world.post(dpuo_ibcast, &byte, 1, 0).wait(); }),
                "-6: the daemon on bf0 was stopped");
      told.count_down();
    });
  }

  std::string error_of_rank(int number) {
    // The thread has a worker of its own, so UCX cannot just use the daemon's connection.
    setenv("DPU_OFFLOAD_MEMORY_PATH", "thread", 1);
    start(1);
    const std::jthread ender = end_at(before_, number);
    std::string error;
    spawn(1, [&](const dpuo_bootstrap& bootstrap) {
      error = error_of([&] { const Context context(&bootstrap); });
    });
    unsetenv("DPU_OFFLOAD_MEMORY_PATH");
    return error;
  }

  std::string before_ = folder_ + "/before";
  std::string after_ = folder_ + "/after";
};

TEST_F(Connecting, APeerThatIsRefusedPassesOnTheCause) {
  expect_peer_to_pass_on_the_cause(before_);
}

TEST_F(Connecting, APeerThatIsCutOffPassesOnTheCause) {
  expect_peer_to_pass_on_the_cause(after_);
}

TEST_F(Connecting, ARankLearnsWhyTheDaemonEnded) {
  const std::string error = error_of_rank(SIGTERM);
  EXPECT_TRUE(contains(error, "the daemon on bf0 was stopped")) << error;
}

TEST_F(Connecting, WithoutAWordFromTheDaemonARankTellsWhatUcxSaw) {
  const std::string error = error_of_rank(SIGKILL);
  EXPECT_TRUE(contains(error, "Connection refused")) << error;
}

}  // namespace
}  // namespace dpuo::test
