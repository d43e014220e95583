#include "common/ucx/tuning.hpp"

#include <unistd.h>

#include "tests/unit/support.hpp"

namespace dpuo::ucx {
namespace {

using Names = std::vector<std::string>;

// A ConnectX, and two BlueFields with two functions each. One port has no cable.
Adapters two_bluefields() {
  const TemporaryFolder sysfs;
  const auto add = [&](const char* name, const char* pci, const char* model, const char* state) {
    const std::string device = sformat("devices/{}", pci);
    sysfs.write(device + "/vendor", "0x15b3\n");
    sysfs.write(device + "/device", model);
    sysfs.write(sformat("class/infiniband/{}/ports/1/state", name), state);
    EXPECT_EQ(symlink(("../../../" + device).c_str(),
                      sformat("{}/class/infiniband/{}/device", sysfs.path(), name).c_str()),
              0);
  };
  add("mlx5_0", "0000:17:00.0", "0x101b\n", "4: ACTIVE\n");
  add("mlx5_1", "0000:af:00.0", "0xa2dc\n", "4: ACTIVE\n");
  add("mlx5_2", "0000:af:00.1", "0xa2dc\n", "1: DOWN\n");
  add("mlx5_3", "0000:3b:00.0", "0xa2d6\n", "4: ACTIVE\n");
  add("mlx5_4", "0000:3b:00.1", "0xa2d6\n", "4: ACTIVE\n");
  sysfs.write("class/net/eth0/mtu", "1500\n");
  return Adapters::find(sysfs.path());
}

Circumstances with(const char* net_devices, const char* tls = "^sm,self") {
  return {net_devices, tls, two_bluefields(), 18};
}

std::string value_of(const Tuning& tuning, std::string_view name) {
  for (const auto& [setting, value] : tuning.settings) {
    if (setting == name) return value;
  }
  return "unset";
}

TEST(Adapters, ADpusCardIsFoundByItsAddressOrItsPlace) {
  const Adapters adapters = two_bluefields();
  EXPECT_EQ(ports_of({0, 2}, adapters), (Names{"mlx5_3:1", "mlx5_4:1"}));
  EXPECT_EQ(ports_of({1, 2}, adapters), Names{"mlx5_1:1"});
  EXPECT_EQ(ports_of({0, 1, "0000:af:00.1"}, adapters), Names{"mlx5_1:1"});
  EXPECT_EQ(ports_of({0, 1}, adapters), Names{});
  EXPECT_EQ(ports_of({0, 1, "0000:99:00.0"}, adapters), Names{});
}

TEST(Tuning, ARankKeepsToItsOwnCardWithinWhatTheSiteAllows) {
  const Purpose rank{.rank_of = OwnDpu{0, 2}};
  EXPECT_EQ(tune(rank, with("all")).net_devices, "mlx5_3:1,mlx5_4:1,eth0");
  EXPECT_EQ(tune(rank, with("mlx5_1:1,mlx5_3:1")).net_devices, "mlx5_3:1");
  EXPECT_EQ(tune(rank, with("mlx5_0:1")).net_devices, std::nullopt);
  EXPECT_EQ(tune({}, with("all")).net_devices, std::nullopt);
}

TEST(Tuning, FollowsTheTransportInUseAndNotTheCard) {
  for (const Circumstances& here : {with("eth0"), with("all", "tcp"), with("all", "^ib"),
                                    with("all", "^rc,dc"), with("mlx5_2:1,eth0")}) {
    const Tuning tuning = tune({}, here);
    EXPECT_FALSE(tuning.uses_rdma) << here.net_devices << " " << here.tls;
    EXPECT_EQ(value_of(tuning, "RNDV_THRESH"), "inf");
    EXPECT_EQ(value_of(tuning, "TCP_TX_SEG_SIZE"), "132K");
    EXPECT_EQ(value_of(tuning, "IB_RX_QUEUE_LEN"), "unset");
  }
  for (const Circumstances& here : {with("mlx5_3:1"), with("all", "rc_x,ud"), with("^eth0")}) {
    const Tuning tuning = tune({}, here);
    EXPECT_TRUE(tuning.uses_rdma) << here.net_devices << " " << here.tls;
    EXPECT_EQ(value_of(tuning, "RNDV_THRESH"), "unset");
    EXPECT_EQ(value_of(tuning, "TCP_TX_SEG_SIZE"), "unset");
  }
}

TEST(Tuning, WithANewUcxARankCopiesWhatItSendsOverTcp) {
  Circumstances here = with("eth0");
  EXPECT_EQ(value_of(tune({.rank_of = OwnDpu{}}, here), "ZCOPY_THRESH"), "unset");
  here.ucx_minor = 23;
  EXPECT_EQ(value_of(tune({.rank_of = OwnDpu{}}, here), "ZCOPY_THRESH"), "inf");
  EXPECT_EQ(value_of(tune({}, here), "ZCOPY_THRESH"), "unset");
}

TEST(Tuning, ADaemonTellsUcxOfItsPeers) {
  EXPECT_EQ(value_of(tune({.endpoints = 1032}, with("all")), "NUM_EPS"), "1032");
}

TEST(Tuning, TheCacheOfRegistrationsIsBoundedOrOff) {
  Circumstances here = with("all");
  EXPECT_EQ(value_of(tune({}, here), "RCACHE_MAX_SIZE"), "268435456");
  here.memlock = 64 << 20;
  EXPECT_EQ(value_of(tune({}, here), "RCACHE_MAX_SIZE"), "8388608");
  here.hears_of_munmap = false;
  EXPECT_EQ(value_of(tune({}, here), "RCACHE_ENABLE"), "n");
}

}  // namespace
}  // namespace dpuo::ucx
