#include "common/ucx/tuning.hpp"

#include <unistd.h>

#include "tests/unit/support.hpp"

namespace dpuo::ucx {
namespace {

// A ConnectX, and two BlueFields with two functions each. One port has no cable, and UCX could open
// neither of two further devices.
std::vector<Port> two_bluefields() {
  const TemporaryFolder sysfs;
  const auto add = [&](const char* name, const char* pci, const char* model, const char* state,
                       const char* interface) {
    const std::string device = sformat("devices/{}", pci);
    sysfs.write(device + "/vendor", "0x15b3\n");
    sysfs.write(device + "/device", model);
    sysfs.write(sformat("{}/net/{}/mtu", device, interface), "1500\n");
    sysfs.write(sformat("class/infiniband/{}/ports/1/state", name), state);
    sysfs.write(sformat("class/infiniband/{}/node_type", name),
                name[0] == 'm' ? "1: CA\n" : "4: RNIC\n");
    sysfs.write(sformat("class/infiniband_verbs/uverbs-{}/ibdev", name), sformat("{}\n", name));
    sysfs.write(sformat("nodes/uverbs-{}", name), "");
    EXPECT_EQ(symlink(("../../../" + device).c_str(),
                      sformat("{}/class/infiniband/{}/device", sysfs.path(), name).c_str()),
              0);
  };
  add("mlx5_0", "0000:17:00.0", "0x101b\n", "4: ACTIVE\n", "ib0");
  add("mlx5_1", "0000:af:00.0", "0xa2dc\n", "4: ACTIVE\n", "ib1");
  add("mlx5_2", "0000:af:00.1", "0xa2dc\n", "1: DOWN\n", "ib2");
  add("mlx5_3", "0000:3b:00.0", "0xa2d6\n", "4: ACTIVE\n", "ib3");
  add("mlx5_4", "0000:3b:00.1", "0xa2d6\n", "4: ACTIVE\n", "ib4");
  add("irdma0", "0000:5e:00.0", "0x1592\n", "4: ACTIVE\n", "eth0");
  add("mlx5_5", "0000:d8:00.0", "0x101b\n", "4: ACTIVE\n", "eth0");
  EXPECT_EQ(unlink((sysfs.path() + "/nodes/uverbs-mlx5_5").c_str()), 0);
  return find_ports(sysfs.path(), sysfs.path() + "/nodes");
}

Circumstances with(const char* net_devices) {
  return {.limits = {.devices = {{"UCX_NET_DEVICES", net_devices}}},
          .ports = two_bluefields(),
          .ucx_minor = 18};
}

Purpose rank_on(Transports transports, const char* interface = "eth0") {
  return {transports, {interface}, OwnDpu{0, 2}};
}

Purpose daemon_on(Transports transports) {
  return {transports, {"eth0"}};
}

std::string value_of(const Tuning& tuning, std::string_view name) {
  std::string last = "unset";
  for (const Settings* settings : {&tuning.preferred, &tuning.fixed}) {
    for (const auto& [setting, value] : *settings) {
      if (setting == name) last = value;
    }
  }
  return last;
}

TEST(Adapters, ADpusCardIsFoundByItsAddressOrItsPlace) {
  const std::vector<Port> ports = two_bluefields();
  EXPECT_EQ(card_of({0, 2}, ports), "0000:3b:00");
  EXPECT_EQ(card_of({1, 2}, ports), "0000:af:00");
  EXPECT_EQ(card_of({0, 1, "0000:af:00.1"}, ports), "0000:af:00");
  EXPECT_EQ(card_of({0, 1}, ports), "");
}

// With two, the word that a block has arrived could overtake the block.
TEST(Tuning, ARankHasOnePortWhateverItIsAllowed) {
  const auto port = [](const char* allowed, const char* interface = "eth0") {
    return value_of(tune(rank_on(kRc, interface), with(allowed)), "NET_DEVICES");
  };
  EXPECT_EQ(port("all"), "mlx5_3:1");
  EXPECT_EQ(port("all", "ib4"), "mlx5_4:1");
  EXPECT_EQ(port("mlx5_1:1,mlx5_4:1"), "mlx5_4:1");
  EXPECT_EQ(port("^mlx5_3:1"), "mlx5_4:1");
  EXPECT_EQ(port("mlx5_0:1,mlx5_1:1"), "mlx5_0:1");
  EXPECT_EQ(port("mlx5_0:1,mlx5_1:1", "ib1"), "mlx5_1:1");
  EXPECT_EQ(value_of(tune(rank_on(kRc), with("all")), "IB_NUM_PATHS"), "1");
}

TEST(Tuning, ADaemonHasEveryPortThatItIsAllowed) {
  EXPECT_EQ(value_of(tune(daemon_on(kRc), with("^mlx5_0:1")), "NET_DEVICES"),
            "mlx5_1:1,mlx5_3:1,mlx5_4:1");
}

TEST(Tuning, OpensOnlyTheChosenTransports) {
  const Tuning tcp = tune(daemon_on(kTcp), with("all"));
  EXPECT_EQ(value_of(tcp, "TLS"), "tcp");
  EXPECT_EQ(value_of(tcp, "NET_DEVICES"), "eth0");
  EXPECT_EQ(value_of(tcp, "RNDV_THRESH"), "inf");
  EXPECT_EQ(value_of(tcp, "TCP_TX_SEG_SIZE"), "132K");
  EXPECT_EQ(value_of(tcp, "IB_RX_QUEUE_LEN"), "unset");
  const Tuning rdma = tune(daemon_on(kRc), with("all"));
  EXPECT_EQ(value_of(rdma, "TLS"), "rc_v,rc_x");
  EXPECT_EQ(value_of(rdma, "RNDV_THRESH"), "unset");
  EXPECT_EQ(value_of(rdma, "TCP_TX_SEG_SIZE"), "unset");
}

TEST(Tuning, NoSettingMakesTwoEndsPreferDifferentTransports) {
  Circumstances here = with("all");
  here.site = {{"NUM_EPS", "300"}, {"TLS", "all"}};
  for (const Transports transports : {kRc, Transports{kRc | kDc}}) {
    const Tuning rank = tune(rank_on(transports), with("all"));
    const Tuning daemon = tune(daemon_on(transports), here);
    EXPECT_EQ(value_of(rank, "NUM_EPS"), value_of(daemon, "NUM_EPS"));
    EXPECT_EQ(value_of(rank, "TLS"), value_of(daemon, "TLS"));
  }
}

TEST(Tuning, EveryContextDoesWithoutKeepAlive) {
  for (const Purpose& purpose : {Purpose{}, rank_on(kTcp), daemon_on(kRc)}) {
    EXPECT_EQ(value_of(tune(purpose, with("all")), "KEEPALIVE_INTERVAL"), "inf");
  }
}

TEST(Tuning, WithANewUcxARankCopiesWhatItSendsOverTcp) {
  Circumstances here = with("eth0");
  EXPECT_EQ(value_of(tune(rank_on(kTcp), here), "ZCOPY_THRESH"), "unset");
  here.ucx_minor = 23;
  EXPECT_EQ(value_of(tune(rank_on(kTcp), here), "ZCOPY_THRESH"), "inf");
  EXPECT_EQ(value_of(tune(daemon_on(kTcp), here), "ZCOPY_THRESH"), "unset");
}

TEST(Tuning, TheCacheOfRegistrationsIsBoundedOrOff) {
  Circumstances here = with("all");
  EXPECT_EQ(value_of(tune(daemon_on(kRc), here), "RCACHE_MAX_SIZE"), "268435456");
  here.memlock = 64 << 20;
  EXPECT_EQ(value_of(tune(daemon_on(kRc), here), "RCACHE_MAX_SIZE"), "8388608");
  here.hears_of_munmap = false;
  EXPECT_EQ(value_of(tune(daemon_on(kRc), here), "RCACHE_ENABLE"), "n");
}

}  // namespace
}  // namespace dpuo::ucx
