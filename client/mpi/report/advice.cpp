#include "client/mpi/report/advice.hpp"

#include <algorithm>

#include "client/mpi/report/function_names.hpp"
#include "client/policy/series.hpp"
#include "common/text/format.hpp"
#include "common/text/text.hpp"

namespace dpuo::mpi {
namespace {

// Less is lost in what offload costs, and in the spread between runs.
constexpr double kLeastShareWorthGaining = 0.01;

constexpr const char* kLowerMinSize = "--dpu-offload=min-size=4K";
constexpr const char* kOffloadBlocking = "--dpu-offload=blocking=on";

std::string why_no_gain(const Summary& summary) {
  const bool counts_all = uncounted_traffic(summary).empty();
  if (summary.nodes < 2 && counts_all) return "all ranks run on one node";
  const auto& by_route = summary.measured.inter_node_bytes_by_route;
  const auto* most = std::max_element(by_route.begin(), by_route.end());
  if (*most == 0) {
    if (!summary.is_complete) return "no call that has returned so far sent data between nodes";
    return counts_all ? "the program's MPI calls send no data between nodes"
                      : "the program makes no call between nodes that could be offloaded";
  }
  const std::string share = sformat(
      "{:.0f}% of the bytes between nodes",
      100 * static_cast<double>(*most) / static_cast<double>(summary.measured.inter_node_bytes()));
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

bool has_window(const CallSite& site) {
  return site.step == CallSite::Step::waits &&
         policy::Series::Estimate{site.duration, site.window}.has_window();
}

std::string change_for_blocking(const CallSite& site) {
  const auto call = kind_of_function(site.function);
  const bool is_message = !call || call->first == Kind::send || call->first == Kind::recv;
  if (site.dpu_is_faster) {
    return sformat("The site's profile shows the DPU to be faster even here: try {}.",
                   is_message ? "--dpu-offload" : kOffloadBlocking);
  }
  return sformat(
      "Use {}, and compute before the wait.",
      is_message ? "MPI_Isend and MPI_Irecv" : function_name(call->first, Form::non_blocking));
}

std::string change_for_large(const CallSite& site, const Measurements& measured) {
  const auto call = kind_of_function(site.posted_by);
  if (call && call->first == Kind::recv && !measured.has_bytes_for_dpu())
    return "What it receives stays on the host. Send large messages, with MPI_Isend.";
  if (site.step == CallSite::Step::blocks) return change_for_blocking(site);
  if (site.step == CallSite::Step::posts) {
    return sformat("The post itself takes this time. Post fewer and larger requests{}.",
                   call && call->second == Form::persistent ? "" : ", or make them persistent");
  }
  if (!has_window(site)) return "Post earlier or wait later, and compute in between.";
  return site.route == Route::advising
             ? "A DPU could move this data during the window: try --dpu-offload."
             : "Lengthen the window, or even out the load if a rank is late.";
}

}  // namespace

std::string verdict_of(const Summary& summary) {
  const Gains& gains = summary.measured.gains;
  const auto counts = [&](uint64_t gain) {
    return to_seconds(gain) > kLeastShareWorthGaining * summary.seconds;
  };
  const auto percent = [&](uint64_t gain) { return 100 * to_seconds(gain) / summary.seconds; };
  const bool may_gain_as_set = counts(gains.overlap_as_set) || counts(gains.predicted);
  std::vector<std::string> options;
  if (summary.has_profile ? counts(gains.predicted) : may_gain_as_set)
    options.emplace_back("--dpu-offload");
  if (counts(gains.blocking)) options.emplace_back(kOffloadBlocking);
  if (counts(gains.overlap_below_min_size)) options.emplace_back(kLowerMinSize);
  if (options.empty() && !may_gain_as_set)
    return sformat("no gain from offload: {}.", why_no_gain(summary));

  const uint64_t predicted = gains.predicted + gains.predicted_blocking;
  // A DPU that is faster than the host gains more than overlap alone.
  const uint64_t most = std::max(gains.overlap + gains.blocking, predicted);
  std::string verdict =
      sformat("offload could save at most {} of this run's {} ({:.0f}%).",
              format_seconds(to_seconds(most)), format_seconds(summary.seconds), percent(most));
  if (summary.has_profile) {
    verdict += sformat(" The site's profile predicts {}, or {:.0f}%.",
                       format_seconds(to_seconds(predicted)), percent(predicted));
  }
  return verdict + (options.empty() ? " That is not worth it."
                                    : sformat(" Try {}.", join(options, ", and then ")));
}

std::string change_for(const CallSite& site, const Measurements& measured) {
  switch (site.route) {
    case Route::dpu:
    case Route::advising:
    case Route::blocking:
      return change_for_large(site, measured);
    case Route::small:
      if (has_window(site) && site.largest >= kSmallestUsefulSize)
        return sformat("This is below min-size, but has a window: try {}.", kLowerMinSize);
      return "This is too small for a DPU. Even out the ranks' load, or make fewer, larger calls.";
    case Route::same_node:
    case Route::one_node:
    case Route::single_rank:
      return "This stays within a node, where no DPU helps. Even out the ranks' load.";
    case Route::never:
      if (site.posted_by.ends_with("probe") || lower_case(site.posted_by).ends_with("mrecv"))
        return "If the size is known, post an MPI_Irecv early in place of probing.";
      return "This is never offloaded. If it waits for a late rank, even out the load.";
    case Route::send_mode:
      return "Only standard sends are offloaded: use MPI_Isend.";
    default:
      return sformat("To offload it, remove what keeps it on the host: {}.",
                     reason_for(site.route));
  }
}

}  // namespace dpuo::mpi
