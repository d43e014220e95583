#include "client/mpi/report/summary.hpp"

#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>
#include <numeric>

#include "common/text/format.hpp"
#include "common/text/text.hpp"

namespace dpuo::mpi {
namespace {

// Less is lost in what offload costs, and in the spread between runs.
constexpr double kLeastShareWorthGaining = 0.01;

std::string format_seconds(double seconds) {
  if (seconds >= 1) return sformat("{:.2f} s", seconds);
  return seconds >= 1e-3 ? sformat("{:.1f} ms", seconds * 1e3)
                         : sformat("{:.1f} us", seconds * 1e6);
}

double percent(double part, double whole) {
  return whole > 0 ? 100 * part / whole : 0;
}

// 0 for a route that was never timed.
double seconds_lost(const policy::Series& series, bool on_dpu) {
  return series.estimate(on_dpu) ? static_cast<double>(series.estimate(on_dpu)->lost) / 1e9 : 0;
}

std::string name_of_series(const policy::SeriesKey& key) {
  if (key.kind != Kind::send) return function_name(key.kind, key.form);
  return key.form == Form::blocking ? "blocking messages" : "messages";
}

std::string why_its_route(const policy::Series& series) {
  using Reason = policy::Series::Reason;
  switch (series.reason()) {
    case Reason::first_calls:
      return "calls start there, and no timing has spoken against it";
    case Reason::profile:
      return "the site's profile shows it to be the faster";
    case Reason::hidden:
      return "the program's computing hides these calls";
    case Reason::no_window:
      return "the program does not compute between post and wait";
    case Reason::looking:
      return "calls lost time on the other route, and the run ended while this one was being timed";
    case Reason::loses_less:
      break;
  }
  return sformat("a call lost {} on the DPU and {} on the host",
                 format_seconds(seconds_lost(series, true)),
                 format_seconds(seconds_lost(series, false)));
}

std::string why_no_gain(const Summary& summary) {
  if (summary.nodes < 2) return "all ranks run on one node";
  const auto& by_route = summary.inter_node_bytes_by_route;
  const auto* most = std::max_element(by_route.begin(), by_route.end());
  if (*most == 0) return "no data goes between nodes";
  const std::string share =
      sformat("{:.0f}% of the bytes between nodes",
              percent(static_cast<double>(*most), static_cast<double>(summary.inter_node_bytes())));
  switch (const auto route = static_cast<Route>(most - by_route.begin())) {
    case Route::dpu:
    case Route::advising:
      return share +
             " could be offloaded, but the program does not compute while they travel, or does not "
             "wait for them afterwards";
    case Route::blocking:
      return share + " are in blocking collectives, which leave no time to compute";
    case Route::small:
      return sformat("{} are in messages or blocks below {}, and no computation hides them", share,
                     format_bytes(summary.min_size));
    default:
      return sformat("{} stay on the hosts: {}", share, reason_for(route));
  }
}

}  // namespace

uint64_t Summary::inter_node_bytes() const {
  return std::accumulate(inter_node_bytes_by_route.begin(), inter_node_bytes_by_route.end(),
                         uint64_t{0});
}

std::string function_name(Kind kind, Form form) {
  std::string name = sformat("{}{}{}", form == Form::non_blocking ? "i" : "", name_of(kind),
                             form == Form::persistent ? "_init" : "");
  name[0] = static_cast<char>(std::toupper(name[0]));
  return "MPI_" + name;
}

std::string describe_share(const Summary& summary) {
  const uint64_t all = summary.inter_node_bytes();
  const uint64_t part =
      summary.is_advice ? summary.inter_node_bytes_by_route[static_cast<size_t>(Route::advising)]
                        : summary.offloaded_bytes;
  return sformat("{:.0f}% of the {} between nodes {} offloaded",
                 percent(static_cast<double>(part), static_cast<double>(all)), format_bytes(all),
                 summary.is_advice ? "could be" : "was");
}

std::vector<std::string> describe_functions(const Summary& summary) {
  const auto line = [](const auto&... cells) {
    return sformat("  {:<25}{:>9}{:>15}{:>22}{:>13}{:>14}", cells...);
  };
  std::vector<std::string> lines{
      line("function", "calls", "between nodes", "sizes", "time in MPI", "post to wait")};
  for (const FunctionSummary& one : summary.functions) {
    std::string sizes = one.largest == 0 ? "-" : format_bytes(one.largest);
    if (one.smallest < one.largest) sizes = sformat("{} to {}", format_bytes(one.smallest), sizes);
    const double gap =
        one.seconds_from_post_to_wait / static_cast<double>(std::max<uint64_t>(one.requests, 1));
    lines.push_back(line(one.name, one.calls, format_bytes(one.inter_node_bytes), sizes,
                         format_seconds(one.seconds_in_mpi),
                         one.requests == 0 ? "-" : format_seconds(gap)));
  }
  return lines;
}

std::vector<std::string> describe_lessons(const Summary& summary) {
  std::vector<std::string> lines;
  for (const auto& [key, series] : summary.lessons) {
    std::string what = name_of_series(key);
    if (key.least_bytes != 0) what += " from " + format_bytes(key.least_bytes);
    lines.push_back(sformat("learned for {}: keep the {}; {}", what,
                            series.on_dpu() ? "DPU" : "host", why_its_route(series)));
  }
  return lines;
}

std::string verdict_of(const Summary& summary) {
  const double least = kLeastShareWorthGaining * summary.seconds;
  const bool gains_as_set = summary.seconds_to_gain_as_set > least;
  const bool gains_below = summary.seconds_to_gain_below_min_size > least;
  if (!gains_as_set && !gains_below)
    return sformat("no gain from offload: {}.", why_no_gain(summary));

  const std::string lower = "--dpu-offload=min-size=4K";
  std::string items = gains_as_set ? "--dpu-offload" : lower;
  if (gains_as_set && gains_below) items += ", and then " + lower;
  return sformat("offload could save at most {} of this run's {} ({:.0f}%). Try {}.",
                 format_seconds(summary.seconds_to_gain), format_seconds(summary.seconds),
                 percent(summary.seconds_to_gain, summary.seconds), items);
}

std::string to_json(const Summary& summary) {
  using Json = nlohmann::ordered_json;
  Json functions = Json::array();
  for (const FunctionSummary& one : summary.functions) {
    functions.push_back({{"function", one.name},
                         {"calls", one.calls},
                         {"inter_node_bytes", one.inter_node_bytes},
                         {"smallest_bytes", one.smallest},
                         {"largest_bytes", one.largest},
                         {"seconds_in_mpi", one.seconds_in_mpi},
                         {"requests", one.requests},
                         {"seconds_from_post_to_wait", one.seconds_from_post_to_wait}});
  }
  Json lessons = Json::array();
  for (const auto& [key, series] : summary.lessons) {
    lessons.push_back({{"calls", name_of_series(key)},
                       {"from_bytes", key.least_bytes},
                       {"route", series.on_dpu() ? "dpu" : "host"},
                       {"dpu_seconds", seconds_lost(series, true)},
                       {"host_seconds", seconds_lost(series, false)},
                       {"reason", why_its_route(series)}});
  }
  Json whole{{"version", 1},
             {"advise", summary.is_advice},
             {"ranks", summary.ranks},
             {"nodes", summary.nodes},
             {"seconds", summary.seconds},
             {"inter_node_bytes", summary.inter_node_bytes()},
             {"offloaded_bytes", summary.offloaded_bytes},
             {"seconds_to_gain", summary.seconds_to_gain},
             {"functions", functions},
             {"learned", lessons}};
  if (summary.is_advice) whole["verdict"] = verdict_of(summary);
  return whole.dump(2) + "\n";
}

}  // namespace dpuo::mpi
