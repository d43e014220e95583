#include "launcher/host/plan.hpp"

#include "config/job/variables.hpp"
#include "launcher/host/slurm_state.hpp"
#include "launcher/protocol/plugin_arguments.hpp"
#include "launcher/protocol/rank_variables.hpp"
#include "tests/unit/support.hpp"

namespace dpuo::launcher {
namespace {

SiteConfig site_with(const std::string& more) {
  return SiteConfig::parse(
      "version = 1\n" + more +
          "\n[service.old]\nkind = 'v1'\ncommand = ['/x']\npeer_port = 700\nrank_port = 900\n"
          "[[nodes]]\nhosts = 'n[1-12]'\ndpus = '{host}-bf.dom'\nfabric = '10.9.0.[1-12]'\n"
          "[[nodes]]\nhosts = 'm[1,10]'\ndpus = 'bf[1,10]'\n",
      "f");
}

TEST(Plan, TheSiteFillsInWhatTheUserLeftOut) {
  const SiteConfig site = site_with("defaults = {procs = 2, min_size = '1M'}");
  const Plan plan = make_plan(site, {.options = "report", .asked = true}, "n3");
  EXPECT_EQ(plan.outcome, Outcome::start);
  EXPECT_EQ(to_string(plan.options), "mode=require,procs=2,min-size=1048576,report");
  EXPECT_EQ(plan.name, "builtin-p2");
  EXPECT_EQ(make_plan(site, {}, "n3").options.mode, Mode::prefer);
}

TEST(Plan, OnlyTheSiteOffloadsTheMessagesOfAJobThatNeverAsked) {
  const SiteConfig site = site_with("");
  EXPECT_FALSE(make_plan(site, {}, "n3").options.p2p);
  EXPECT_TRUE(make_plan(site, {.asked = true}, "n3").options.p2p);
  EXPECT_TRUE(make_plan(site, {.options = "advise"}, "n3").options.p2p);

  const SiteConfig willing = site_with("defaults.p2p = true");
  EXPECT_TRUE(make_plan(willing, {}, "n3").options.p2p);
  EXPECT_FALSE(make_plan(willing, {.options = "p2p=off", .asked = true}, "n3").options.p2p);
}

TEST(Plan, AutoMeansAProcessForEachRankWithinTheSitesLimit) {
  const SiteConfig site = site_with("defaults.procs = 'Auto'\npolicy.max_procs = 6");
  for (const auto& [ranks, procs] : {std::pair{1U, 1U}, {4, 4}, {32, 6}, {0, 6}}) {
    const Plan plan = make_plan(site, {.asked = true, .ranks = ranks}, "n3");
    EXPECT_EQ(plan.procs, procs);
    EXPECT_EQ(plan.name, "builtin-pauto");
    EXPECT_EQ(parse_options(to_string(plan.options)).procs, kAutoProcs);
  }
  EXPECT_EQ(make_plan(site, {.caller = Caller::prolog}, "n3").procs, 1U);
  const Step fixed_ports{.options = "service=old", .step_nodes = "n3", .ranks = 4};
  EXPECT_EQ(make_plan(site, fixed_ports, "n3").options.procs, 1U);
}

TEST(Plan, SlurmIsAskedOnlyWhereAPolicyNeedsThePartition) {
  const SiteConfig site = site_with("policy.default_partitions = ['dpu']");
  EXPECT_EQ(make_plan(site, {.asked = true}, "n1").outcome, Outcome::start);
  EXPECT_FALSE(needs_of(site, {.asked = true}, "n1").job_facts);
  EXPECT_TRUE(needs_of(site, {}, "n1").job_facts);
  EXPECT_FALSE(needs_of(site, {.partition = "dpu"}, "n1").job_facts);
  EXPECT_TRUE(fails_with("config changed", [&] { make_plan(site, {}, "n1"); }));
  EXPECT_EQ(make_plan(site, {.partition = "dpu"}, "n1").outcome, Outcome::start);
  EXPECT_EQ(make_plan(site, {.partition = "cpu"}, "n1").outcome, Outcome::off);
}

TEST(Plan, FixedPortsNeedTheJobsNodesUnlessThePolicyLeavesItAlone) {
  const SiteConfig site = site_with(
      "policy.default_partitions = ['dpu']\nservice.builtin = {peer_port = 70, rank_port = 90}");
  EXPECT_TRUE(needs_of(site, {.asked = true}, "n1").job_facts);
  EXPECT_TRUE(needs_of(site, {.partition = "dpu"}, "n1").job_facts);
  EXPECT_FALSE(needs_of(site, {.partition = "cpu"}, "n1").job_facts);
  EXPECT_FALSE(needs_of(site, {.asked = true, .job_nodes = "n1"}, "n1").job_facts);
}

TEST(Plan, AHostWithoutADpuFailsButADpuItselfDoesNot) {
  const SiteConfig site = site_with("");
  EXPECT_TRUE(fails_with("has no DPU", [&] { make_plan(site, {}, "login"); }));
  EXPECT_EQ(make_plan(site, {}, "n1-bf").outcome, Outcome::not_here);
}

TEST(Plan, AV1FileHasShortNamesFirstAndThisHostsOwnSpelling) {
  const SiteConfig site = site_with("");
  Step request{.id = 4, .options = "service=old,procs=2", .asked = true};
  EXPECT_TRUE(needs_of(site, request, "n1.dom").step_nodes);
  request.step_nodes = "n10,n[1-2]";
  const Plan plan = make_plan(site, request, "n1.dom");
  EXPECT_EQ(plan.name, "old-p2-s4");
  const std::vector<HostEndpoints> hosts = fixed_endpoints(plan, "n1.dom");
  EXPECT_EQ(format_endpoint_file(hosts),
            "# Format version: 1\n"
            "n1.dom,n1-bf:10.9.0.1:700&701:900&901\n"
            "n2,n2-bf:10.9.0.2:700&701:900&901\n"
            "n10,n10-bf:10.9.0.10:700&701:900&901\n");
  EXPECT_EQ(dpu_list(hosts), "n1-bf,n2-bf,n10-bf");
}

TEST(Plan, V1RefusesNamesThatWouldDeadlock) {
  const SiteConfig site = site_with("");
  const Step request{.options = "service=old", .step_nodes = "m1,n5,m10"};
  EXPECT_TRUE(fails_with("DPUs bf1 and bf10", [&] { make_plan(site, request, "n5"); }));
}

TEST(RankVariables, AListThatExecWouldRefuseIsLeftOut) {
  Daemons ready{.node = {.dpus = {{{"d", "10.9.0.1", {1}, {2}}}}},
                .dpu_list = std::string(65536, 'd')};
  EXPECT_EQ(rank_variables(ready, 0, {}).back().first, kDpuListVariable);
  ready.dpu_list += 'd';
  for (const auto& variable : rank_variables(ready, 0, {}))
    EXPECT_NE(variable.first, kDpuListVariable);
}

TEST(StepVariables, ADeferredStepLearnsThatNobodyHasSetMinSize) {
  const Decision decision{.outcome = Outcome::deferred, .min_size_is_builtin = true};
  EXPECT_EQ(step_variables(decision).back().first, kBuiltinMinSizeVariable);
}

TEST(PluginArguments, AreChecked) {
  const PluginArguments good = parse_plugin_arguments({"default=on", "config=/x.toml"});
  EXPECT_TRUE(good.default_on && good.error.empty());
  EXPECT_EQ(good.config_path, "/x.toml");
  EXPECT_NE(parse_plugin_arguments({"config=x.toml"}).error, "");
  EXPECT_NE(parse_plugin_arguments({"default=yes"}).error, "");
}

TEST(Squeue, OnlyAClearAnswerEndsAJob) {
  EXPECT_TRUE(squeue_shows_ended(7, "8 RUNNING\n7 COMPLETING\n", true));
  EXPECT_TRUE(squeue_shows_ended(7, "7 PENDING\n", true));
  EXPECT_TRUE(squeue_shows_ended(7, "", true));
  EXPECT_TRUE(squeue_shows_ended(7, "slurm_load_jobs error: Invalid job id specified\n", false));
  EXPECT_FALSE(squeue_shows_ended(7, "8 COMPLETED\n7 SUSPENDED\n", true));
  EXPECT_FALSE(squeue_shows_ended(7, "7 A_STATE_OF_THE_FUTURE\n", true));
  EXPECT_FALSE(squeue_shows_ended(7, "Unable to contact slurm controller\n", false));
}

}  // namespace
}  // namespace dpuo::launcher
