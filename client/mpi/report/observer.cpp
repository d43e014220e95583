#include "client/mpi/report/observer.hpp"

#include <algorithm>

#include "client/mpi/report/function_names.hpp"
#include "client/mpi/report/summary.hpp"

namespace dpuo::mpi {
namespace {

#define DPUO_NAME(name, words) "MPI_" #name,
constexpr const char* kFunctionNames[] = {DPUO_MPI_3_FUNCTIONS(DPUO_NAME) DPUO_MPI_4_FUNCTIONS(
    DPUO_NAME) DPUO_MPI_4_1_FUNCTIONS(DPUO_NAME)};
static_assert(std::size(kFunctionNames) == sizeof(Host) / sizeof(void*));

// Requests that ended where we could not see it would otherwise pile up.
constexpr size_t kMaxRequests = size_t{1} << 20;
constexpr size_t kMaxSitesOfARank = 1024;
// Finding a caller takes about a hundredth of this.
constexpr uint64_t kNanosecondsForEachCaller = 500'000;

bool suits_dpu(const Traffic& traffic) {
  return traffic.route == Route::dpu || traffic.route == Route::advising;
}

}  // namespace

Observer::Observer(bool is_shared, const Profile& profile)
    : mutex_(is_shared), has_profile_(!profile.rows.empty()), predictor_(profile) {
  for (const char* name : kFunctionNames) {
    const auto kind = kind_of_function(name);
    rows_.push_back({{name}, kind ? std::optional(kind->first) : std::nullopt});
  }
}

void Observer::count(size_t function, const Traffic& traffic) {
  Row& row = rows_[function];
  ++row.calls;
  if (traffic.route == Route::inter_communicator || traffic.route == Route::unknown_communicator)
    ++row.uncounted_calls;
  row.inter_node_bytes += traffic.sent_by_route + traffic.sent_small;
  row.smallest = std::min(row.smallest, traffic.size);
  row.largest = std::max(row.largest, traffic.size);
  bytes_by_route_[static_cast<size_t>(traffic.route)] += traffic.sent_by_route;
  bytes_by_route_[static_cast<size_t>(Route::small)] += traffic.sent_small;
}

void Observer::activate(Posted& posted, uint64_t now, uint64_t in_post) const {
  posted = {.function = posted.function,
            .traffic = posted.traffic,
            .times = posted.times,
            .persistent = posted.persistent,
            .active = true,
            .at = now,
            .outside_before = now - in_mpi_,
            .in_post = in_post};
}

// A call that is offloaded already has lost the DPU's time, which says nothing of the host's.
TransferTimes Observer::times_of(size_t function, const Traffic& traffic) {
  const std::optional<Kind> kind = rows_[function].kind;
  const bool could_go = traffic.route == Route::advising || traffic.route == Route::blocking;
  if (!has_profile_ || !kind || !could_go || !traffic.crosses_nodes) return {};
  return predictor_.times_of(*kind, traffic.size);
}

// Returns whether the DPU is the faster.
bool Observer::predict_blocking(size_t function, const TransferTimes& times, uint64_t lost) {
  const double share = times.share_saved(0);
  if (share == 0) return false;
  const auto time = static_cast<double>(lost);
  const auto gain = static_cast<uint64_t>(share * std::min(time, times.host_alone));
  if (rows_[function].kind == Kind::send || rows_[function].kind == Kind::recv) {
    gains_.predicted += gain;
  } else {
    gains_.predicted_blocking += gain;
    gains_.blocking += static_cast<uint64_t>(share * time);
  }
  return true;
}

void Observer::add_call(size_t function, Span span, const Traffic& traffic, MPI_Request request,
                        bool persistent) {
  const std::lock_guard lock(mutex_);
  const uint64_t duration = span.end - span.begin;
  in_mpi_ += duration;
  rows_[function].in_mpi += duration;
  if (!persistent) count(function, traffic);
  const TransferTimes times = times_of(function, traffic);
  const bool blocks = request == MPI_REQUEST_NULL;
  const bool dpu_is_faster = blocks && predict_blocking(function, times, duration);
  if (const uint64_t lost = time_to_charge(duration)) {
    const auto step = blocks ? CallSite::Step::blocks : CallSite::Step::posts;
    charge_caller({function, function, step, traffic, 0, dpu_is_faster}, duration, lost);
  }
  if (blocks || posted_.size() >= kMaxRequests) return;
  Posted& posted =
      posted_.insert_or_assign(request, Posted{function, traffic, times, persistent}).first->second;
  if (!persistent) activate(posted, span.end, duration);
}

// Each start counts as a call of the function that made the request.
void Observer::add_start(size_t function, Span span, std::span<const MPI_Request> requests) {
  const std::lock_guard lock(mutex_);
  const uint64_t duration = span.end - span.begin;
  in_mpi_ += duration;
  Visit visit{function, function, CallSite::Step::posts, {}};
  for (const MPI_Request& request : requests) {
    const auto found = posted_.find(request);
    const size_t maker = found != posted_.end() ? found->second.function : function;
    const Traffic traffic = found != posted_.end() ? found->second.traffic : Traffic{};
    rows_[maker].in_mpi += duration / requests.size();
    count(maker, traffic);
    if (found != posted_.end()) activate(found->second, span.end, duration / requests.size());
    if (traffic.size > visit.traffic.size) visit = {function, maker, visit.step, traffic};
  }
  if (const uint64_t lost = time_to_charge(duration)) charge_caller(visit, duration, lost);
}

// Requests that share a wait could save it only once.
void Observer::bound_gain(uint64_t waited, uint64_t outside) {
  Gains most;
  for (Posted* posted : found_) {
    // The times of several threads can add up to more than has passed.
    const auto unused = static_cast<int64_t>(outside - posted->outside_before - posted->gained);
    const Traffic& traffic = posted->traffic;
    if (!traffic.crosses_nodes || unused <= 0) continue;
    const uint64_t gain = std::min<uint64_t>(waited, unused);
    posted->gained += gain;
    most.overlap = std::max(most.overlap, gain);
    if (suits_dpu(traffic)) {
      most.overlap_as_set = std::max(most.overlap_as_set, gain);
    } else if (traffic.route == Route::small && traffic.size >= kSmallestUsefulSize) {
      most.overlap_below_min_size = std::max(most.overlap_below_min_size, gain);
    }
  }
  gains_.overlap += most.overlap;
  gains_.overlap_as_set += most.overlap_as_set;
  gains_.overlap_below_min_size += most.overlap_below_min_size;
}

// The requests of a wait share the link, whose busier direction sets their time. What the rank
// loses beyond that time goes to late ranks, and no route saves it.
void Observer::predict_gain(uint64_t waited, uint64_t outside) {
  TransferTimes outward;
  TransferTimes inward;
  uint64_t lost = waited;
  uint64_t last_post = 0;
  double explained_before = 0;
  for (Posted* posted : found_) {
    if (posted->times.host_alone == 0) continue;
    (posted->traffic.sent_by_route != 0 ? outward : inward).add(posted->times);
    lost += std::exchange(posted->in_post, 0);
    last_post = std::max(last_post, posted->outside_before);
    explained_before = std::max(explained_before, posted->explained);
  }
  const TransferTimes& times = outward.host_alone > inward.host_alone ? outward : inward;
  const auto window =
      static_cast<double>(std::max<int64_t>(static_cast<int64_t>(outside - last_post), 0));
  const double explained =
      std::clamp(times.host_loss(window) - explained_before, 0.0, static_cast<double>(lost));
  for (Posted* posted : found_) posted->explained += explained;
  gains_.predicted += static_cast<uint64_t>(explained * times.share_saved(window));
}

Observer::Visit Observer::visit_of_wait(size_t function, uint64_t outside) const {
  if (found_.empty()) return {function, function, CallSite::Step::blocks, {}};
  const Posted& largest = **std::ranges::max_element(found_, {}, [](const Posted* posted) {
    return std::pair(posted->traffic.crosses_nodes, posted->traffic.size);
  });
  const auto window = static_cast<int64_t>(outside - largest.outside_before);
  return {function, largest.function, CallSite::Step::waits, largest.traffic,
          static_cast<uint64_t>(std::max<int64_t>(window, 0))};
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
  for (Posted* posted : found_) {
    Row& row = rows_[posted->function];
    row.in_mpi += waited / found_.size();
    if (!std::exchange(posted->awaited, true)) {
      ++row.requests;
      row.post_to_wait += std::max(span.begin, posted->at) - posted->at;
    }
    posted->active = !completes_all;
  }
  bound_gain(waited, outside);
  if (has_profile_) predict_gain(waited, outside);
  if (const uint64_t lost = time_to_charge(waited))
    charge_caller(visit_of_wait(function, outside), waited, lost);
  for (size_t i = 0; i < before.size(); ++i) {
    if (after[i] == MPI_REQUEST_NULL) posted_.erase(before[i]);
  }
}

void Observer::forget(MPI_Request request) {
  const std::lock_guard lock(mutex_);
  posted_.erase(request);
}

// Short calls pool their time, and the one that fills the pool is charged with all of it. That
// happens to each in proportion to its own time.
uint64_t Observer::time_to_charge(uint64_t duration) {
  if (duration >= kNanosecondsForEachCaller) return duration;
  uncharged_ += duration;
  return uncharged_ >= kNanosecondsForEachCaller ? std::exchange(uncharged_, 0) : 0;
}

void Observer::charge_caller(const Visit& visit, uint64_t duration, uint64_t lost) {
  const uintptr_t caller = callers_.find();
  const auto [entry, is_new] =
      sites_.try_emplace({caller, visit.function, visit.posted_by, visit.traffic.route});
  CallSite& site = entry->second;
  if (is_new) {
    site = {callers_.address_of(caller), rows_[visit.function].name, rows_[visit.posted_by].name,
            visit.step, visit.traffic.route};
  }
  site.dpu_is_faster |= visit.dpu_is_faster;
  site.largest = std::max(site.largest, visit.traffic.size);
  site.lost += lost;
  ++site.samples;
  site.duration += duration;
  site.window += visit.window;
  if (sites_.size() > kMaxSitesOfARank) {
    sites_.erase(
        std::ranges::min_element(sites_, {}, [](const auto& one) { return one.second.lost; }));
  }
}

Measurements Observer::snapshot(uint64_t now) {
  Measurements own{.ranks = 1};
  {
    const std::lock_guard lock(mutex_);
    own.inter_node_bytes_by_route = bytes_by_route_;
    own.gains = gains_;
    for (const Row& row : rows_) {
      if (row.calls != 0) own.functions.push_back(static_cast<const FunctionTotals&>(row));
    }
    for (const auto& [key, site] : sites_) own.sites.push_back(site);
    const uint64_t since = entered_at_.load(std::memory_order_acquire);
    if (since != 0 && since < now) {
      own.functions.push_back(
          {.name = rows_[entered_].name, .in_mpi = now - since, .ranks_inside = 1});
    }
  }
  Measurements sorted;
  sorted.add(own);
  return sorted;
}

}  // namespace dpuo::mpi
