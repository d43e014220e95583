// How a rank finds the path to its memory.
#include "common/sys/file.hpp"
#include "tests/unit/client/loopback.hpp"

namespace dpuo::test {
namespace {

using Probe = Loopback;

TEST_F(Probe, ADaemonThatStallsKeepsTheDirectPath) {
  start(1, {"env", "LD_PRELOAD=" DPUO_SLOW_COPIES_PATH, DPUO_DAEMON_PATH});
  run(1, [](const Context& context, const Group& /*world*/) {
    EXPECT_EQ(context.memory_path(), DPUO_PATH_DIRECT);
  });
  EXPECT_TRUE(contains(read_file(daemons_[0].log, 1 << 20), "a read stalls"));
}

}  // namespace
}  // namespace dpuo::test
