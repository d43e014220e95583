#include "client/mpi/report/observer.hpp"

#include <algorithm>

namespace dpuo::mpi {
namespace {

#define DPUO_NAME(name, words) "MPI_" #name,
constexpr const char* kFunctionNames[] = {DPUO_MPI_3_FUNCTIONS(DPUO_NAME) DPUO_MPI_4_FUNCTIONS(
    DPUO_NAME) DPUO_MPI_4_1_FUNCTIONS(DPUO_NAME)};
static_assert(std::size(kFunctionNames) == sizeof(Host) / sizeof(void*));

// Requests that ended where we could not see it would otherwise pile up.
constexpr size_t kMaxRequests = size_t{1} << 20;

double seconds(uint64_t nanoseconds) {
  return static_cast<double>(nanoseconds) / 1e9;
}

}  // namespace

Observer::Observer(bool threaded) : mutex_(threaded), rows_(std::size(kFunctionNames)) {}

void Observer::count(size_t function, const Traffic& traffic) {
  Row& row = rows_[function];
  ++row.calls;
  row.inter_node_bytes += traffic.sent_by_route + traffic.sent_small;
  row.smallest = std::min(row.smallest, traffic.size);
  row.largest = std::max(row.largest, traffic.size);
  bytes_by_route_[static_cast<size_t>(traffic.route)] += traffic.sent_by_route;
  bytes_by_route_[static_cast<size_t>(Route::small)] += traffic.sent_small;
}

void Observer::activate(Posted& posted, uint64_t now) const {
  posted = {posted.function, posted.traffic, posted.persistent, true, false, now, now - in_mpi_};
}

void Observer::add_call(size_t function, Span span, const Traffic& traffic, MPI_Request request,
                        bool persistent) {
  const std::lock_guard lock(mutex_);
  in_mpi_ += span.end - span.begin;
  rows_[function].in_mpi += span.end - span.begin;
  if (!persistent) count(function, traffic);
  if (request == MPI_REQUEST_NULL || posted_.size() >= kMaxRequests) return;
  Posted& posted =
      posted_.insert_or_assign(request, Posted{function, traffic, persistent}).first->second;
  if (!persistent) activate(posted, span.end);
}

// Each start counts as a call of the function that made the request.
void Observer::add_start(size_t function, Span span, std::span<const MPI_Request> requests) {
  const std::lock_guard lock(mutex_);
  in_mpi_ += span.end - span.begin;
  for (const MPI_Request& request : requests) {
    const auto found = posted_.find(request);
    const size_t maker = found != posted_.end() ? found->second.function : function;
    rows_[maker].in_mpi += (span.end - span.begin) / requests.size();
    count(maker, found != posted_.end() ? found->second.traffic : Traffic{});
    if (found != posted_.end()) activate(found->second, span.end);
  }
}

void Observer::add_wait(size_t function, Span span, std::span<const MPI_Request> before,
                        std::span<const MPI_Request> after, bool completes_all) {
  const std::lock_guard lock(mutex_);
  const uint64_t waited = span.end - span.begin;
  const uint64_t outside = span.begin - in_mpi_;
  in_mpi_ += waited;
  found_.clear();
  for (const MPI_Request& request : before) {
    const auto found = posted_.find(request);
    if (found != posted_.end() && found->second.active) found_.push_back(&found->second);
  }
  if (found_.empty()) {
    count(function, {});
    rows_[function].in_mpi += waited;
  }

  // Requests that share a wait could save it only once.
  std::array<uint64_t, kGains> gains{};
  for (Posted* posted : found_) {
    Row& row = rows_[posted->function];
    row.in_mpi += waited / found_.size();
    if (!std::exchange(posted->awaited, true)) {
      ++row.requests;
      row.post_to_wait += std::max(span.begin, posted->at) - posted->at;
    }
    // The times of several threads can add up to more than has passed.
    const auto unused = static_cast<int64_t>(outside - posted->outside_before - posted->gained);
    const Traffic& traffic = posted->traffic;
    if (!traffic.crosses_nodes || unused <= 0) continue;
    const uint64_t gain = std::min<uint64_t>(waited, unused);
    posted->gained += gain;
    gains[kAll] = std::max(gains[kAll], gain);
    if (traffic.route == Route::dpu || traffic.route == Route::advising) {
      gains[kAsSet] = std::max(gains[kAsSet], gain);
    } else if (traffic.route == Route::small && traffic.size >= kSmallestUsefulSize) {
      gains[kBelowMinSize] = std::max(gains[kBelowMinSize], gain);
    }
  }
  for (size_t gain = 0; gain < kGains; ++gain) gains_[gain] += gains[gain];
  for (Posted* posted : found_) posted->active = !completes_all;
  for (size_t i = 0; i < before.size(); ++i) {
    if (after[i] == MPI_REQUEST_NULL) posted_.erase(before[i]);
  }
}

void Observer::forget(MPI_Request request) {
  const std::lock_guard lock(mutex_);
  posted_.erase(request);
}

void Observer::sum_up(MPI_Comm world, Summary& summary) const {
  std::vector<uint64_t> sums(bytes_by_route_.begin(), bytes_by_route_.end());
  std::vector<uint64_t> highest(gains_.begin(), gains_.end());
  for (const Row& row : rows_) {
    sums.insert(sums.end(),
                {row.calls, row.inter_node_bytes, row.in_mpi, row.requests, row.post_to_wait});
    // Below the sign bit, which some MPIs take for one even in this type.
    highest.insert(highest.end(),
                   {INT64_MAX - std::min<uint64_t>(row.smallest, INT64_MAX), row.largest});
  }
  sums = reduce_to_first(sums, MPI_SUM, world);
  highest = reduce_to_first(highest, MPI_MAX, world);

  std::copy_n(sums.begin(), kRoutes, summary.inter_node_bytes_by_route.begin());
  summary.seconds_to_gain = seconds(highest[kAll]);
  summary.seconds_to_gain_as_set = seconds(highest[kAsSet]);
  summary.seconds_to_gain_below_min_size = seconds(highest[kBelowMinSize]);
  const uint64_t* sum = &sums[kRoutes];
  const uint64_t* size = &highest[kGains];
  for (const char* name : kFunctionNames) {
    if (sum[0] != 0) {
      summary.functions.push_back({name, sum[0], sum[1], INT64_MAX - size[0], size[1],
                                   seconds(sum[2]), sum[3], seconds(sum[4])});
    }
    sum += 5;
    size += 2;
  }
  std::stable_sort(
      summary.functions.begin(), summary.functions.end(),
      [](const auto& a, const auto& b) { return a.seconds_in_mpi > b.seconds_in_mpi; });
}

}  // namespace dpuo::mpi
