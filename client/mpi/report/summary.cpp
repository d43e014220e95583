#include "client/mpi/report/summary.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "client/mpi/report/advice.hpp"
#include "client/mpi/report/function_names.hpp"
#include "client/policy/counters.hpp"
#include "common/sys/file.hpp"
#include "common/text/format.hpp"
#include "common/text/text.hpp"

namespace dpuo::mpi {
namespace {

using Json = nlohmann::ordered_json;
using Table = std::vector<std::vector<std::string>>;

// `sides` has '<' or '>' for each column.
std::vector<std::string> align_columns(const Table& table, std::string_view sides) {
  std::vector<size_t> widths(sides.size());
  for (const auto& row : table) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::vector<std::string> lines;
  for (const auto& row : table) {
    std::string& line = lines.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string gap(widths[i] - row[i].size(), ' ');
      line += "  " + (sides[i] == '>' ? gap + row[i] : row[i] + gap);
    }
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

double mean_seconds(uint64_t nanoseconds, uint64_t count) {
  return to_seconds(nanoseconds) / static_cast<double>(std::max<uint64_t>(count, 1));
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

bool sends_and_receives(const std::string& function) {
  return function.find("endrecv") != std::string::npos;
}

// Routes are counted by kind and form. This names the program's functions that have both.
std::string functions_behind(const Summary& summary, Kind kind, Form form) {
  std::vector<std::string> names;
  for (const FunctionTotals& function : summary.measured.functions) {
    const Kind own = kind == Kind::recv && sends_and_receives(function.name) ? Kind::send : kind;
    if (kind_of_function(function.name) == std::pair(own, form)) names.push_back(function.name);
  }
  const std::string plain = function_name(kind, form);
  std::ranges::sort(names, {},
                    [&](const std::string& name) { return std::pair(name == plain, name); });
  return names.empty() ? plain : join(names, "/");
}

// Names come from the program's files, and go to a terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text;
}

std::string describe_place(const NamedSite& site) {
  const CodeAddress& address = site.calls.address;
  if (address.object.empty()) return "at an unknown place";
  const std::string where = site.place.file.empty()
                                ? sformat("{}+{:#x}", file_name(address.object), address.offset)
                                : sformat("{}:{}", file_name(site.place.file), site.place.line);
  return printable(site.place.function.empty() ? "at " + where
                                               : sformat("in {} ({})", site.place.function, where));
}

Json functions_as_json(const Summary& summary) {
  Json functions = Json::array();
  for (const FunctionTotals& one : summary.measured.functions) {
    functions.push_back({{"function", one.name},
                         {"calls", one.calls},
                         {"inter_node_bytes", one.inter_node_bytes},
                         {"smallest_bytes", std::min(one.smallest, one.largest)},
                         {"largest_bytes", one.largest},
                         {"seconds_in_mpi", to_seconds(one.in_mpi)},
                         {"requests", one.requests},
                         {"seconds_from_post_to_wait", to_seconds(one.post_to_wait)},
                         {"ranks_inside", one.ranks_inside}});
  }
  return functions;
}

Json lessons_as_json(const Summary& summary) {
  Json lessons = Json::array();
  for (const auto& [key, series] : summary.lessons) {
    lessons.push_back({{"calls", name_of_series(key)},
                       {"from_bytes", key.least_bytes},
                       {"route", series.on_dpu() ? "dpu" : "host"},
                       {"dpu_seconds", seconds_lost(series, true)},
                       {"host_seconds", seconds_lost(series, false)},
                       {"reason", why_its_route(series)}});
  }
  return lessons;
}

Json sites_as_json(const Summary& summary) {
  const auto known = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json sites = Json::array();
  for (const auto& [calls, place] : summary.sites) {
    sites.push_back({{"function", calls.function},
                     {"posted_by", calls.posted_by},
                     {"caller", known(place.function)},
                     {"file", known(place.file)},
                     {"line", place.file.empty() ? Json() : Json(place.line)},
                     {"object", known(calls.address.object)},
                     {"offset", calls.address.offset},
                     {"largest_bytes", calls.largest},
                     {"seconds_lost", to_seconds(calls.lost)},
                     {"window_seconds", mean_seconds(calls.window, calls.samples)},
                     {"change", change_for(calls, summary.measured)}});
  }
  return sites;
}

}  // namespace

std::string format_seconds(double seconds) {
  if (seconds >= 1) return sformat("{:.2f} s", seconds);
  return seconds >= 1e-3 ? sformat("{:.1f} ms", seconds * 1e3)
                         : sformat("{:.1f} us", seconds * 1e6);
}

std::string describe_share(const Summary& summary) {
  const Measurements& measured = summary.measured;
  const uint64_t all = measured.inter_node_bytes();
  const uint64_t part =
      summary.is_advice ? measured.inter_node_bytes_by_route[static_cast<size_t>(Route::advising)]
                        : measured.offloaded_bytes;
  return sformat("{:.0f}% of the {} between nodes {} offloaded",
                 all == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(all),
                 format_bytes(all), summary.is_advice ? "could be" : "was");
}

std::vector<std::string> uncounted_traffic(const Summary& summary) {
  std::vector<std::string> parts;
  std::vector<std::string> unplaced;
  for (const FunctionTotals& function : summary.measured.functions) {
    if (function.name == "MPI_File_open") parts.emplace_back("MPI-IO");
    if (function.uncounted_calls != 0) unplaced.push_back(function.name);
  }
  std::ranges::sort(unplaced);
  if (!unplaced.empty())
    parts.push_back(join(unplaced, ", ") + " on an inter-communicator or one of unknown origin");
  if (summary.measured.ranks < summary.ranks) {
    parts.push_back(sformat("{} of the {} ranks, which have not reported yet",
                            summary.ranks - summary.measured.ranks, summary.ranks));
  }
  return parts;
}

std::vector<std::string> describe_functions(const Summary& summary) {
  Table table{{"function", "calls", "between nodes", "sizes", "time in MPI", "post to wait"}};
  for (const FunctionTotals& one : summary.measured.functions) {
    std::string sizes = one.largest == 0 ? "-" : format_bytes(one.largest);
    if (one.smallest < one.largest) sizes = sformat("{} to {}", format_bytes(one.smallest), sizes);
    table.push_back(
        {one.name, std::to_string(one.calls), format_bytes(one.inter_node_bytes), sizes,
         format_seconds(to_seconds(one.in_mpi)),
         one.requests == 0 ? "-" : format_seconds(mean_seconds(one.post_to_wait, one.requests))});
  }
  std::vector<std::string> lines = align_columns(table, "<>>>>>");
  for (const std::string& part : uncounted_traffic(summary))
    lines.push_back("not counted: the bytes of " + part);
  return lines;
}

std::vector<std::string> describe_routes(const Summary& summary,
                                         const std::vector<uint64_t>& counts) {
  using policy::Counters;
  Table table;
  for (const Traits& traits : all_traits()) {
    for (const Form form : {Form::non_blocking, Form::blocking, Form::persistent}) {
      const uint64_t* row = &counts[Counters::row_of(traits.kind, form)];
      for (size_t column = 0; column < kRoutes; ++column) {
        if (row[column] == 0) continue;
        const auto route = static_cast<Route>(column);
        const bool on_dpu = route == Route::dpu;
        std::string note = on_dpu ? format_bytes(row[Counters::kBytes]) : reason_for(route);
        if (on_dpu && row[Counters::kCopied] != 0)
          note += sformat(", {} packed or staged", row[Counters::kCopied]);
        const std::string names = functions_behind(summary, traits.kind, form);
        if (traits.kind == Kind::recv && sends_and_receives(names)) note += ", received";
        table.push_back({names, on_dpu ? "DPU" : "host", std::to_string(row[column]), note});
      }
    }
  }
  return align_columns(table, "<<><");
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

std::vector<std::string> describe_sites(const Summary& summary) {
  if (summary.sites.empty()) return {};
  std::vector<std::string> lines{"the call sites that lose most, summed over the ranks:"};
  for (const NamedSite& site : summary.sites) {
    const CallSite& calls = site.calls;
    const std::string window = format_seconds(mean_seconds(calls.window, calls.samples));
    lines.push_back(
        sformat("  {}{} {} loses {}, with {}", calls.function,
                calls.posted_by == calls.function ? "" : " for " + calls.posted_by,
                describe_place(site), format_seconds(to_seconds(calls.lost)),
                calls.step == CallSite::Step::waits ? "a window of " + window : "no window"));
    lines.push_back("    " + change_for(calls, summary.measured));
  }
  return lines;
}

std::string to_json(const Summary& summary) {
  const Measurements& measured = summary.measured;
  const auto prediction = [&](uint64_t gain) {
    return summary.has_profile ? Json(to_seconds(gain)) : Json();
  };
  Json whole{{"version", 1},
             {"advise", summary.is_advice},
             {"complete", summary.is_complete},
             {"ranks", summary.ranks},
             {"counted_ranks", measured.ranks},
             {"nodes", summary.nodes},
             {"seconds", summary.seconds},
             {"inter_node_bytes", measured.inter_node_bytes()},
             {"offloaded_bytes", measured.offloaded_bytes},
             {"not_counted", uncounted_traffic(summary)},
             {"seconds_to_gain", to_seconds(measured.gains.overlap)},
             {"functions", functions_as_json(summary)},
             {"learned", lessons_as_json(summary)},
             {"call_sites", sites_as_json(summary)}};
  if (summary.is_advice) {
    whole["predicted_seconds_to_gain"] = prediction(measured.gains.predicted);
    whole["predicted_seconds_to_gain_blocking"] = prediction(measured.gains.predicted_blocking);
    whole["verdict"] = verdict_of(summary);
  }
  return whole.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace dpuo::mpi
