#include "client/mpi/report/measurements.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace dpuo::mpi {
namespace {

void add_to(std::vector<FunctionTotals>& all, const FunctionTotals& one) {
  const auto sum = std::ranges::find(all, one.name, &FunctionTotals::name);
  if (sum == all.end()) return all.push_back(one);
  sum->calls += one.calls;
  sum->uncounted_calls += one.uncounted_calls;
  sum->inter_node_bytes += one.inter_node_bytes;
  sum->smallest = std::min(sum->smallest, one.smallest);
  sum->largest = std::max(sum->largest, one.largest);
  sum->in_mpi += one.in_mpi;
  sum->requests += one.requests;
  sum->post_to_wait += one.post_to_wait;
  sum->ranks_inside += one.ranks_inside;
}

void add_to(std::vector<CallSite>& all, const CallSite& one) {
  const auto sum = std::ranges::find_if(all, [&](const CallSite& site) {
    return std::tie(site.route, site.address, site.function, site.posted_by) ==
           std::tie(one.route, one.address, one.function, one.posted_by);
  });
  if (sum == all.end()) return all.push_back(one);
  sum->dpu_is_faster |= one.dpu_is_faster;
  sum->largest = std::max(sum->largest, one.largest);
  sum->lost += one.lost;
  sum->samples += one.samples;
  sum->duration += one.duration;
  sum->window += one.window;
}

}  // namespace

void Measurements::add(const Measurements& other) {
  ranks += other.ranks;
  offloaded_bytes += other.offloaded_bytes;
  for (size_t route = 0; route < kRoutes; ++route) {
    inter_node_bytes_by_route[route] += other.inter_node_bytes_by_route[route];
  }
  for (const auto gain : {&Gains::overlap, &Gains::overlap_as_set, &Gains::overlap_below_min_size,
                          &Gains::blocking, &Gains::predicted, &Gains::predicted_blocking}) {
    gains.*gain = std::max(gains.*gain, other.gains.*gain);
  }
  for (const FunctionTotals& function : other.functions) add_to(functions, function);
  for (const CallSite& site : other.sites) add_to(sites, site);
  std::ranges::stable_sort(functions, std::greater(), &FunctionTotals::in_mpi);
  std::ranges::stable_sort(sites, std::greater(), &CallSite::lost);
  sites.resize(std::min(sites.size(), kMaxSites));
}

uint64_t Measurements::inter_node_bytes() const {
  return std::accumulate(inter_node_bytes_by_route.begin(), inter_node_bytes_by_route.end(),
                         uint64_t{0});
}

bool Measurements::has_bytes_for_dpu() const {
  return inter_node_bytes_by_route[static_cast<size_t>(Route::dpu)] != 0 ||
         inter_node_bytes_by_route[static_cast<size_t>(Route::advising)] != 0;
}

}  // namespace dpuo::mpi
