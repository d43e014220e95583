#include "config/job/options.hpp"

#include "common/text/host_list.hpp"
#include "config/job/node_setup.hpp"
#include "config/job/variables.hpp"
#include "tests/unit/support.hpp"

namespace dpuo {
namespace {

using Names = std::vector<std::string>;

TEST(Options, EverySpellingOfTheBareOptionIsTheSame) {
  for (const char* text : {"", "(null)", "on", " "}) EXPECT_EQ(parse_options(text), Options{});
  EXPECT_TRUE(parse_options("off").off);
}

TEST(Options, EveryItemIsReadAndWrittenBack) {
  const Options options = parse_options(
      "mode=prefer, procs=3,service=a-b,min-size=1M,mpi=off,blocking=on,report,p2p=off");
  EXPECT_EQ(options, (Options{false, Mode::prefer, 3, "a-b", 1 << 20, false, true, true, false}));
  EXPECT_EQ(parse_options(to_string(options)), options);
}

TEST(Options, AreReadAsPeopleTypeThem) {
  EXPECT_EQ(parse_options("ON"), Options{});
  EXPECT_TRUE(parse_options("OFF").off);
  EXPECT_EQ(to_string(parse_options("Mode=PREFER, min_size=1.5M, MPI=Off, Report, service=Big_1")),
            "mode=prefer,service=Big_1,min-size=1572864,mpi=off,report");
  EXPECT_EQ(parse_options("min-size=0.1 KiB").min_size, 102U);
  EXPECT_TRUE(fails_with("given twice", [] { parse_options("min-size=1,MIN_SIZE=2"); }));
  for (const char* size : {"65.536", "1.M", ".5M", "1.2.3M"}) {
    EXPECT_TRUE(fails_with("a size such as", [&] { parse_options(sformat("min-size={}", size)); }));
  }
}

TEST(Options, ABadValueNamesTheCauseAndTheValidItems) {
  const Settings cases{
      {"fast", "unknown item \"fast\""},      {"report,", "unknown item \"\""},
      {"mode=maybe", "require or prefer"},    {"procs=0", "from 1 to 64"},
      {"procs=4294967297", "from 1 to 64"},   {"procs", "from 1 to 64"},
      {"service=../x", "not a service name"}, {"min-size=big", "a size such as"},
      {"report=yes", "takes no value"},       {"off,report", "must stand alone"},
      {"mpi=on,mpi=off", "given twice"},      {std::string(513, 'x'), "over 512 bytes"}};
  for (const auto& one : cases) {
    EXPECT_TRUE(fails_with(one.second, [&] { parse_options(one.first); }));
    EXPECT_TRUE(fails_with("blocking=on|off", [&] { parse_options(one.first); }));
  }
}

TEST(HostList, Expands) {
  EXPECT_EQ(expand_host_list("a, n[08-10,3]x"), (Names{"a", "n08x", "n09x", "n10x", "n3x"}));
  EXPECT_EQ(expand_host_list("n[9-10]"), (Names{"n9", "n10"}));
  EXPECT_EQ(expand_host_list("r[1-2]n[1-2]"), (Names{"r1n1", "r1n2", "r2n1", "r2n2"}));
  EXPECT_EQ(expand_host_list("10.0.0.[1-2]\n[fd00::1] fd00::[8-9]"),
            (Names{"10.0.0.1", "10.0.0.2", "fd00::1", "fd00::8", "fd00::9"}));
}

TEST(HostList, RefusesWithoutExpanding) {
  const Settings cases{{"n[0-99999999999]", "limit"},
                       {"a[1-1000]b[1-1000]c[1-1000]", "limit"},
                       {"n[1-200000],m[1-200000]", "limit"},
                       {"n[3-1]", "backwards"},
                       {"n[1-", "lacks a ]"},
                       {"n[]", "not a number"},
                       {"n[1-2-3]", "not a number"},
                       {"n1]", "not a host name"},
                       {"-oProxyCommand", "not a host name"},
                       {"a/b", "not a host name"},
                       {"10.0.0.[255-256]", "not a host name"},
                       {" , ", "empty"}};
  for (const auto& one : cases)
    EXPECT_TRUE(fails_with(one.second, [&] { expand_host_list(one.first); }));
}

TEST(Preload, OursGoesLastAndOnlyOnce) {
  const std::string ours = preload_path("/usr");
  EXPECT_EQ(with_preload("", ours), ours);
  EXPECT_EQ(with_preload("a.so " + preload_path("/old") + ":b.so", ours), "a.so:b.so:" + ours);
  EXPECT_EQ(without_preload("a.so  b.so"), "a.so  b.so");
  EXPECT_TRUE(fails_with("no space or colon", [] { with_preload("", preload_path("/a b")); }));
}

std::string choices(const NodeSetup& node, const std::vector<uint32_t>& cpus) {
  std::string text;
  for (uint32_t rank = 0; rank < 5; ++rank) {
    const ServiceProcess process = choose_process(node, rank, cpus);
    text += process.dpu->name + std::to_string(process.index);
  }
  return text;
}

TEST(Placement, RanksUseTheNearDpusOrElseAllInTurn) {
  const NodeSetup node{
      .dpus = {{{"a", "", {1, 2}, {1, 2}}, {0, 1}}, {{"b", "", {1, 2}, {1, 2}}, {2, 3}}}};
  EXPECT_EQ(choices(node, {3}), "b0b1b0b1b0");
  EXPECT_EQ(choices(node, {0, 1, 2, 3}), "a0b0a1b1a0");
  EXPECT_EQ(choices(node, {7}), "a0b0a1b1a0");
}

}  // namespace
}  // namespace dpuo
