#include "client/policy/route_table.hpp"

#include <algorithm>
#include <bit>

#include "common/operation/operation.hpp"

namespace dpuo::policy {
namespace {

enum Field : size_t { kLost, kQueue, kStarts, kTimings };

constexpr uint64_t kLongestInterval = 32;
constexpr uint64_t kLongestIdleInterval = 1024;  // while no rank has a call to time
// Beside calls that take this long a review costs little, and a wrong route much.
constexpr uint64_t kNanosecondsBetweenReviews = 20'000'000;
constexpr uint64_t kTypicalBytes = 1 << 20;

const Profile::Row* nearest_row(const Profile& profile, Kind kind, uint64_t bytes) {
  const auto distance = [bytes](const Profile::Row& row) {
    return std::max(row.bytes, bytes) / std::max<uint64_t>(std::min(row.bytes, bytes), 1);
  };
  const Profile::Row* nearest = nullptr;
  for (const Profile::Row& row : profile.rows) {
    if (row.kind != name_of(kind) || row.bytes == 0) continue;
    if (nearest == nullptr || distance(row) < distance(*nearest)) nearest = &row;
  }
  return nearest;
}

}  // namespace

SeriesKey::SeriesKey(Kind what, Form how, uint64_t bytes)
    : kind(what), form(how), least_bytes(std::bit_floor(bytes)) {}

std::optional<Forecast> forecast_for(const Profile& profile, const SeriesKey& key) {
  const uint64_t bytes = key.least_bytes != 0 ? key.least_bytes : kTypicalBytes;
  const Profile::Row* row = nearest_row(profile, key.kind, bytes);
  if (row == nullptr) {
    row =
        nearest_row(profile, traits_of(key.kind).reduces ? Kind::allreduce : Kind::alltoall, bytes);
  }
  if (row == nullptr) return std::nullopt;
  const auto scaled = [&](uint64_t time) {
    return static_cast<uint64_t>(__uint128_t{time} * bytes / row->bytes);
  };
  const bool favours_dpu = key.form == Form::blocking
                               ? row->dpu_alone < row->host_alone
                               : 20 * row->dpu_beside < 19 * row->host_beside;
  return Forecast{scaled(row->host_alone), scaled(row->dpu_alone), favours_dpu,
                  scaled(row->host_beside), scaled(row->dpu_beside)};
}

Series& RouteTable::note_call(const SeriesKey& key) {
  auto found = series_.find(key);
  last_call_ = {calls_left_, found == series_.end() || unseen_.erase(key) != 0,
                std::ranges::count(queue_, key) == 0};
  if (found == series_.end()) {
    found = series_.try_emplace(key, forecast_for(profile_, key), key.form == Form::blocking).first;
  }
  if (last_call_.queued) queue_.push_back(key);
  if (last_call_.made) calls_left_ = 0;
  if (calls_left_ > 0) --calls_left_;
  has_persistent_ |= key.form == Form::persistent;
  return found->second;
}

void RouteTable::take_back_call() {
  if (last_call_.made) unseen_.insert(queue_.back());
  if (last_call_.queued) queue_.pop_back();
  calls_left_ = last_call_.calls_left;
}

bool RouteTable::is_review_due() {
  // Starts cannot set the pace, since the members need not have made the same ones by now.
  if (has_persistent_ && calls_left_ > 0) --calls_left_;
  return calls_left_ == 0 && !dpu_is_lost_;
}

uint64_t RouteTable::digest_of_queue() const {
  uint64_t digest = 0;
  for (const SeriesKey& key : queue_) {
    digest = mix(mix(digest, key.least_bytes),
                 static_cast<uint64_t>(key.kind) * kForms + static_cast<uint64_t>(key.form));
  }
  return digest;
}

RouteTable::Sheet RouteTable::fill_sheet(bool dpu_is_lost) {
  Sheet sheet{dpu_is_lost ? 1U : 0U, digest_of_queue(), starts_};
  for (size_t i = 0; i < in_review(); ++i) {
    const Timing timing = series_.at(queue_[i]).take_timing();
    std::ranges::copy(std::array{timing.calls, timing.lost, timing.window},
                      &sheet[kTimings + 3 * i]);
  }
  return sheet;
}

void RouteTable::review(const Sheet& sum, uint64_t ranks) {
  const bool same_series = sum[kQueue] == ranks * digest_of_queue();
  const bool same_starts = sum[kStarts] == ranks * starts_;
  dpu_is_lost_ = sum[kLost] != 0 && same_starts;
  bool is_urgent = sum[kLost] != 0;
  bool has_timings = false;
  uint64_t elapsed = 0;
  for (size_t i = 0, count = in_review(); i < count; ++i) {
    const SeriesKey key = queue_.front();
    queue_.pop_front();
    if (key.form == Form::persistent) queue_.push_back(key);
    if (!same_series || (key.form == Form::persistent && !same_starts)) continue;
    const uint64_t* timing = &sum[kTimings + 3 * i];
    is_urgent |= series_.at(key).review({timing[0], timing[1], timing[2]}, ranks);
    has_timings |= timing[0] != 0;
    elapsed += (timing[1] + timing[2]) / ranks;
  }
  const uint64_t longest = has_timings ? kLongestInterval : kLongestIdleInterval;
  const bool was_late = elapsed > kNanosecondsBetweenReviews;
  const uint64_t next = was_late ? (interval_ + 1) / 2 : std::min(2 * interval_, longest);
  calls_left_ = interval_ = is_urgent ? 1 : next;
}

}  // namespace dpuo::policy
