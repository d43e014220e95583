#include "launcher/doctor/checks.hpp"
#include "launcher/doctor/slurm_files.hpp"
#include "launcher/host/locality.hpp"
#include "tests/unit/support.hpp"

namespace dpuo::launcher {
namespace {

// Two sockets of one CPU. The first has a ConnectX and a two-port BlueField-3; the second a
// BlueField-2.
const std::string kTopology = DPUO_SOURCE_DIR "/tests/unit/launcher/topologies/two_bluefields.xml";

using Cpus = std::vector<std::vector<uint32_t>>;

std::string summary(const Findings& findings) {
  std::string text;
  for (const Finding& finding : findings.list()) {
    EXPECT_EQ(finding.verdict == Verdict::ok, finding.advice.empty()) << finding.text;
    text += sformat("{} {}\n", "+-?!"[static_cast<size_t>(finding.verdict)], finding.text);
  }
  return text;
}

TEST(Locality, CardsAreMatchedInOrderOrByTheirKeys) {
  const std::vector<PciFunction> functions = pci_functions(kTopology);
  EXPECT_EQ(cpus_near_dpus({"h", {{"a"}, {"b"}}}, functions), (Cpus{{0}, {1}}));
  EXPECT_EQ(cpus_near_dpus({"h", {{.pci = "0000:af:00.0"}, {.pci = "0000:3b:00.1"}}}, functions),
            (Cpus{{1}, {0}}));
  EXPECT_EQ(cpus_near_dpus({"h", {{"a"}, {"b"}, {"c"}}}, functions), Cpus{});
}

TEST(Doctor, ListsBlueFieldFunctionsWithTheirNumaNodes) {
  Findings findings;
  check_bluefields(findings, {"h", {{.name = "a", .pci = "0000:99:00.0"}}}, kTopology);
  EXPECT_EQ(summary(findings),
            "+ BlueField-3 at 0000:3b:00.0, NUMA node 0\n"
            "+ BlueField-3 at 0000:3b:00.1, NUMA node 0\n"
            "+ BlueField-2 at 0000:af:00.0, NUMA node 1\n"
            "! there is no PCI device at 0000:99:00.0, where a should be\n");
}

TEST(Doctor, JudgesTheMemlockLimitThatRanksGet) {
  Findings findings;
  judge_memlock(findings, {65536, RLIM_INFINITY}, false, true);
  judge_memlock(findings, {65536, RLIM_INFINITY}, true, true);
  judge_memlock(findings, {RLIM_INFINITY, RLIM_INFINITY}, false, true);
  EXPECT_EQ(summary(findings),
            "! ranks may lock only 64 KiB, and RDMA locks every buffer\n"
            "? ranks get the limit of the shell that submits them, which may be low\n"
            "+ unlimited for ranks\n");
}

TEST(Doctor, KnowsWhenSlurmPropagatesMemlock) {
  const TemporaryFolder etc;
  const auto with = [&](const char* lines) { return propagates_memlock(etc.write("c", lines)); };
  EXPECT_TRUE(with(""));
  EXPECT_TRUE(with("PropagateResourceLimits=STACK,MEMLOCK"));
  EXPECT_TRUE(with("PropagateResourceLimits=NONE\nPropagateResourceLimitsExcept=CORE"));
  EXPECT_FALSE(with("PropagateResourceLimits=NONE"));
  EXPECT_FALSE(with("PropagateResourceLimitsExcept=CORE,MEMLOCK"));
}

TEST(Doctor, NeedsOneActiveRdmaPort) {
  const TemporaryFolder sys;
  Findings findings;
  EXPECT_FALSE(check_rdma(findings, sys.path()));
  sys.write("mlx5_0/ports/1/link_layer", "InfiniBand\n");
  for (const char* state : {"1: DOWN\n", "4: ACTIVE\n"}) {
    sys.write("mlx5_0/ports/1/state", state);
    EXPECT_TRUE(check_rdma(findings, sys.path()));
  }
  EXPECT_EQ(summary(findings),
            "? there is no RDMA device, so transfers may cost the ranks CPU time\n"
            "! no port is active: mlx5_0:1 is DOWN (InfiniBand)\n"
            "+ mlx5_0:1 is ACTIVE (InfiniBand)\n");
}

TEST(SlurmFiles, FollowIncludesAndSkipComments) {
  const TemporaryFolder etc;
  const std::string conf = etc.write("slurm.conf", "#PrologFlags=X11\nInclude more.conf\n");
  etc.write("more.conf", "prologflags=Alloc,Serial # why\r\n");
  etc.write("plugstack.conf", "#required spank_dpu_offload.so\ninclude d/*.conf\n");
  etc.write("d/a.conf", "required other.so\noptional\t/l/spank_dpu_offload.so default=on\n");
  EXPECT_EQ(slurm_setting(conf, "PrologFlags"), "Alloc,Serial");
  const std::vector<PlugstackLine> lines = plugin_lines(plugstack_path(conf));
  ASSERT_EQ(lines.size(), 1U);
  EXPECT_FALSE(lines[0].required);
  EXPECT_EQ(lines[0].arguments, std::vector<std::string>{"default=on"});
  EXPECT_TRUE(fails_with("nest over", [&] { plugin_lines(etc.write("loop", "include loop")); }));
}

}  // namespace
}  // namespace dpuo::launcher
