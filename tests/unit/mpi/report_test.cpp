#include <sys/stat.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>

#include "client/mpi/report/advice.hpp"
#include "client/mpi/report/function_names.hpp"
#include "client/mpi/report/prediction.hpp"
#include "client/mpi/report/program_name.hpp"
#include "client/mpi/report/relay.hpp"
#include "client/mpi/report/report_file.hpp"
#include "client/policy/counters.hpp"
#include "common/text/text.hpp"
#include "tests/unit/support.hpp"

namespace dpuo::mpi {
namespace {

constexpr uint64_t kSecond = 1'000'000'000;

Summary advice_for(Measurements measured) {
  measured.ranks = 2;
  return {.is_advice = true, .ranks = 2, .nodes = 2, .seconds = 10, .measured = measured};
}

bool holds(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

TEST(Prediction, MeetsTheProfileAtBothOfItsWindows) {
  for (const TransferTimes times :
       {TransferTimes{100, 80, 190, 110}, TransferTimes{100, 100, 150, 105}}) {
    EXPECT_DOUBLE_EQ(times.host_loss(0), times.host_alone);
    EXPECT_DOUBLE_EQ(times.dpu_loss(0), times.dpu_alone);
    EXPECT_DOUBLE_EQ(times.host_loss(100), times.host_beside - 100);
    EXPECT_DOUBLE_EQ(times.dpu_loss(100), times.dpu_beside - 100);
  }
}

TEST(Prediction, ASlowerDpuGainsOnlyWithAWindow) {
  const TransferTimes times{100, 200, 200, 200};
  EXPECT_EQ(times.share_saved(0), 0);
  EXPECT_EQ(times.share_saved(100), 0);
  EXPECT_DOUBLE_EQ(times.share_saved(150), 0.5);
  EXPECT_DOUBLE_EQ(times.share_saved(1000), 1);
}

TEST(Prediction, NothingIsGainedWhereTheHostOverlapsByItself) {
  EXPECT_EQ((TransferTimes{100, 100, 100, 100}.share_saved(100)), 0);
}

TEST(Verdict, NeverSaysNoDataIfSomeIsUncounted) {
  EXPECT_PRED2(holds, verdict_of(advice_for({})), "no data");
  Summary unheard = advice_for({});
  unheard.measured.ranks = 1;
  Summary unfinished = advice_for({});
  unfinished.is_complete = false;
  for (const Summary& summary :
       {advice_for({.functions = {{.name = "MPI_File_open", .calls = 1}}}),
        advice_for({.functions = {{.name = "MPI_Send", .calls = 1, .uncounted_calls = 1}}}),
        unheard, unfinished}) {
    EXPECT_FALSE(holds(verdict_of(summary), "no data")) << verdict_of(summary);
  }
}

TEST(Verdict, FollowsThePrediction) {
  Summary summary = advice_for({.gains = {.overlap = 4 * kSecond, .overlap_as_set = 4 * kSecond}});
  const std::string bound = "offload could save at most 4.00 s of this run's 10.00 s (40%). ";
  EXPECT_EQ(verdict_of(summary), bound + "Try --dpu-offload.");
  summary.has_profile = true;
  EXPECT_EQ(verdict_of(summary),
            bound + "The site's profile predicts 0.0 us, or 0%. That is not worth it.");
  summary.measured.gains.predicted = kSecond;
  EXPECT_EQ(verdict_of(summary),
            bound + "The site's profile predicts 1.00 s, or 10%. Try --dpu-offload.");
}

TEST(Changes, OnlyARequestThatIsNotPersistentIsToldToBe) {
  Measurements measured;
  measured.inter_node_bytes_by_route[static_cast<size_t>(Route::advising)] = 1;
  CallSite site{.posted_by = "MPI_Irecv", .step = CallSite::Step::posts, .route = Route::advising};
  EXPECT_PRED2(holds, change_for(site, measured), "requests, or make them persistent.");
  site.posted_by = "MPI_Recv_init";
  EXPECT_PRED2(holds, change_for(site, measured), "Post fewer and larger requests.");
}

TEST(Tables, KeepTheirColumnsApartAndShareTheirNames) {
  const std::string name = "MPI_Reduce_scatter_block_init_c";
  const Summary summary = advice_for(
      {.functions = {{name, UINT64_MAX, 0, UINT64_MAX / 2, 1023 * 1023, 1023 * 1023 * 1023},
                     {"MPI_Sendrecv", 1}}});
  const std::vector<std::string> lines = describe_functions(summary);
  EXPECT_PRED2(holds, lines[1], name + "  18446744073709551615  ");
  EXPECT_EQ(lines[0].size(), lines[1].size());

  policy::Counters counters(true);
  counters.count(Kind::reduce_scatter_block, Form::persistent, Route::small);
  counters.count(Kind::recv, Form::blocking, Route::small);
  const std::vector<std::string> routes = describe_routes(summary, counters.rows());
  EXPECT_EQ(routes.at(0), "  " + name + "  host  1  smaller than min-size");
  EXPECT_PRED2(holds, routes.at(1), "  MPI_Sendrecv  ");
}

TEST(Tables, KnowEveryKindByItsFunction) {
  for (const Traits& traits : all_traits()) {
    for (const Form form : {Form::non_blocking, Form::blocking, Form::persistent}) {
      EXPECT_EQ(kind_of_function(function_name(traits.kind, form)), std::pair(traits.kind, form));
    }
  }
  EXPECT_EQ(kind_of_function("MPI_Issend_c"), std::pair(Kind::send, Form::non_blocking));
  EXPECT_EQ(kind_of_function("MPI_Iprobe"), std::nullopt);
}

TEST(Json, TakesNamesThatAreNoUtf8) {
  Summary summary = advice_for({});
  summary.sites.push_back({{.address = {"/bin/\xff"}}, {"f\x1b", "\xfe.c", 3}});
  EXPECT_PRED2(holds, to_json(summary), "\"line\": 3");
  EXPECT_PRED2(holds, describe_sites(summary).at(1), "in f? (");
}

TEST(ProgramName, IsThatOfTheScript) {
  for (const auto& [line, name] : std::initializer_list<std::pair<const char*, const char*>>{
           {"/opt/bin/pw.x -in silicon.in", "pw.x"},
           {"pythonic input", "pythonic"},
           {"/usr/bin/python3.13 -u -W ignore /home/a/solve.py 12", "solve.py"},
           {"python3 -m mpi4py solve.py", "solve.py"},
           {"python3 -m gpaw run", "gpaw"},
           {"python3 -c secret", "python3"},
           {"python3 -uc secret", "python3"},
           {"python3 -cimport secret", "python3"},
           {"python3 - secret", "python3"},
           {"python3", "python3"},
           {"julia --project=. -t 4 heat.jl", "heat.jl"},
           {"R --no-echo --file=/a/fit.R --args 3", "fit.R"}}) {
    EXPECT_EQ(program_name(split(line, ' ')), name) << line;
  }
}

TEST(ReportFile, TakesAJobsNameAsText) {
  EXPECT_EQ(fill_in_fields("r/%x-%j.%s%%j%q%", {"7", "a%j{}", "0"}), "r/a%j{}-7.0%j%q%");
  EXPECT_EQ(fill_in_fields("%x/r", {"7", "..", "0"}), "_./r");
  EXPECT_EQ(fill_in_fields("%x", {"7", "/etc/a\n", "0"}), "_etc_a_");
  EXPECT_EQ(fill_in_fields("%x", {"7", std::string(999, 'a'), "0"}).size(), 128U);
  EXPECT_EQ(fill_in_fields("%j/r", {}), "none/r");
}

TEST(ReportFile, IsReplacedWholeAndKeepsItsMode) {
  const TemporaryFolder folder;
  const std::string path = folder.write("report", "old", 0640);
  ASSERT_EQ(link(path.c_str(), (path + ".open").c_str()), 0);
  ReportFile(path).write("new");
  EXPECT_EQ(read_file(path, 9), "new");
  EXPECT_EQ(read_file(path + ".open", 9), "old");
  EXPECT_EQ(list_folder(folder.path()).size(), 2U);
  struct stat status {};
  stat(path.c_str(), &status);
  EXPECT_EQ(status.st_mode & ACCESSPERMS, 0640U);
}

TEST(ReportFile, LeavesLinksAndPipesInPlace) {
  const TemporaryFolder folder;
  const std::string target = folder.write("target", "old");
  ASSERT_EQ(symlink(target.c_str(), (target + ".link").c_str()), 0);
  ReportFile(target + ".link").write("new");
  EXPECT_EQ(read_file(target, 9), "new");
  ASSERT_EQ(mkfifo((target + ".pipe").c_str(), 0600), 0);
  EXPECT_FALSE(ReportFile(target + ".pipe").is_replaceable());
}

// Enough ranks for three levels. The one with a wrong key is left out.
TEST(Relay, SumsTheRanksThatKnowTheKey) {
  constexpr int kRanks = RankTree::kChildren + 4;
  constexpr int kStranger = 5;
  std::mutex mutex;
  std::condition_variable changed;
  Measurements last;
  int sums_of_all = 0;
  const auto publish = [&](const Measurements& sum) {
    const std::lock_guard lock(mutex);
    last = sum;
    if (sum.ranks >= kRanks - 1) ++sums_of_all;
    changed.notify_all();
  };
  std::deque<Relay> relays;
  for (int rank = 0; rank < kRanks; ++rank) {
    const RankTree tree(rank, kRanks);
    Relay& relay = relays.emplace_back(tree);
    Relay::Invitation parent = relays[tree.parent].invitation();
    parent.host = "127.0.0.1";
    if (rank == kStranger) parent.key = "another";
    const auto measure = [rank] {
      return Measurements{.ranks = 1, .functions = {{"MPI_Send", static_cast<uint64_t>(rank)}}};
    };
    relay.start(parent, {std::chrono::milliseconds(20), measure, publish});
  }
  std::unique_lock lock(mutex);
  ASSERT_TRUE(changed.wait_for(lock, std::chrono::seconds(60), [&] { return sums_of_all >= 3; }));
  EXPECT_EQ(last.functions.at(0).calls, uint64_t{kRanks * (kRanks - 1) / 2 - kStranger});
}

}  // namespace
}  // namespace dpuo::mpi
