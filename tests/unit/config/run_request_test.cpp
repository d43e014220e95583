#include "config/job/run_request.hpp"

#include "config/job/variables.hpp"
#include "config/site/agent_config.hpp"
#include "config/site/site_config.hpp"
#include "tests/unit/support.hpp"

namespace dpuo {
namespace {

using Words = std::vector<std::string>;

TEST(RunWords, AreSplitAsAShellWouldAndNeverExpanded) {
  EXPECT_EQ(split_words(" a\t'b  c'd \"e\\\"\\n$f\" '' g\\ h\\\ni *;|\r\n"),
            (Words{"a", "b  cd", "e\"\\n$f", "", "g hi", "*;|"}));
  EXPECT_TRUE(fails_with("never closed", [] { split_words("a 'b"); }));
  EXPECT_TRUE(fails_with("never closed", [] { split_words("a \"b\\\""); }));
}

TEST(RunFields, OnlyKnownNamesInBracesAreFilled) {
  const Settings values{{kRunPortVariable, "7"}, {kHostVariable, "{port}"}};
  EXPECT_EQ(fill_fields("{host}:{port}{port}", values), "{port}:77");
  EXPECT_EQ(fill_fields("${port} {} {1} {a,b} { x } {{print}} {port", values),
            "${port} {} {1} {a,b} { x } {print} {port");
  EXPECT_TRUE(fails_with("unknown field {Port}", [] { fill_fields("{Port}", {}); }));
}

TEST(RunOptions, ThePortFieldDecidesTheDefaultReadiness) {
  EXPECT_EQ(parse_run_options({"s -p {port}"}).readiness, Readiness::port);
  EXPECT_EQ(parse_run_options({"s {{port}} ${port}"}).readiness, Readiness::start);
  EXPECT_EQ(parse_run_options({"s {port}", " Start "}).readiness, Readiness::start);
  EXPECT_EQ(parse_run_options({"s", "LINE:Up: {port}"}).ready_text, "Up: {port}");
  EXPECT_EQ(parse_run_options({.run = "s", .copy = "a, b/c,"}).copies, (Words{"a", "b/c"}));
  EXPECT_FALSE(parse_run_options({.run = "s", .results = "none"}).keep_results);
}

TEST(RunOptions, ABadValueNamesItsOption) {
  const std::vector<std::pair<RunOptions, std::string>> cases{
      {{" "}, "--dpu-run value: it is empty"},
      {{"''"}, "--dpu-run value: it has no command"},
      {{std::string(9000, 'x')}, "over 8192 bytes"},
      {{"s", "soon"}, "--dpu-ready value: it takes start, port or line:TEXT"},
      {{"s", "line:"}, "--dpu-ready value"},
      {{"s", "line:{x}"}, "unknown field"},
      {{.run = "s", .env = "1A=b"}, "--dpu-env value: \"1A\" is not"},
      {{.run = "s", .env = "LD_PRELOAD"}, "does not suit a DPU"}};
  for (const auto& one : cases) {
    EXPECT_TRUE(fails_with(one.second, [&] { parse_run_options(one.first); }));
  }
}

TEST(ProgramKeys, AreOffByDefaultAndChecked) {
  const auto site = [](const std::string& line) {
    return SiteConfig::parse("version = 1\n" + line + "\n[[nodes]]\nhosts = 'a'\ndpus = 'b'", "f")
        .policy;
  };
  EXPECT_FALSE(site("").user_programs);
  EXPECT_TRUE(site("policy.user_programs = true").user_programs);
  EXPECT_EQ(site("policy.user_programs = ['x', 'y']").program_groups, (Words{"x", "y"}));
  // An empty list must not mean everybody, nor "false" a group.
  EXPECT_TRUE(fails_with("f:2: user_programs", [&] { site("policy.user_programs = []"); }));
  EXPECT_TRUE(fails_with("f:2: user_programs", [&] { site("policy.user_programs = 'false'"); }));

  const auto agent = [](const std::string& line) {
    return AgentConfig::parse("version = 1\n" + line, "f");
  };
  EXPECT_FALSE(agent("").user_programs);
  EXPECT_EQ(agent("programs.ports = '2000 - 2001'").programs.last_port, 2001);
  EXPECT_EQ(agent("programs.cores = 'All'").programs.cores, 0U);
  for (const char* line : {"ports = '80-90'", "ports = '2000-70000'", "stop_time = 31", "cores = 0",
                           "disk = '1K'", "pci = 'x'", "memroy = 1"}) {
    EXPECT_TRUE(fails_with("f:2: ", [&] { agent(std::string("programs.") + line); })) << line;
  }
}

}  // namespace
}  // namespace dpuo
