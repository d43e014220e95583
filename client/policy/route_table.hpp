#pragma once

#include <deque>
#include <map>
#include <set>
#include <tuple>

#include "client/policy/route.hpp"
#include "client/policy/series.hpp"
#include "config/job/profile.hpp"

namespace dpuo::policy {

// Calls that are alike. Sizes from one power of two to the next form a class.
struct SeriesKey {
  // `bytes` is 0 where the ranks share no size.
  SeriesKey(Kind what, Form how, uint64_t bytes);

  Kind kind;
  Form form;
  uint64_t least_bytes;

  bool operator==(const SeriesKey&) const = default;
  bool operator<(const SeriesKey& other) const {
    return std::tie(kind, form, least_bytes) < std::tie(other.kind, other.form, other.least_bytes);
  }
};

// From the profile's nearest row. Nothing without a profile.
std::optional<Forecast> forecast_for(const Profile& profile, const SeriesKey& key);

// The routes of one communicator's collectives. All members make the same calls on it in the same
// order, but for note_start(), and so they choose alike.
class RouteTable {
 public:
  static constexpr size_t kSeriesInAReview = 16;
  // What the members add up in a review. Its size is fixed, so that even ranks which disagree on a
  // call's size can do that.
  using Sheet = std::array<uint64_t, 3 + 3 * kSeriesInAReview>;

  explicit RouteTable(const Profile& profile) : profile_(profile) {}

  // For a call that could go to the DPU, or the making of a persistent one.
  Series& note_call(const SeriesKey& key);
  // For the last such call, if it turns out that other members have not counted it.
  void take_back_call();
  // Members may start persistent requests in any order. `run` names the request and its round.
  void note_start(uint64_t run) { starts_ += run; }

  // Call it once in each collective that no member leaves before all have entered it.
  bool is_review_due();
  Sheet fill_sheet(bool dpu_is_lost);
  void review(const Sheet& sum, uint64_t ranks);

  [[nodiscard]] bool is_dpu_lost() const { return dpu_is_lost_; }
  [[nodiscard]] const std::map<SeriesKey, Series>& all() const { return series_; }

 private:
  [[nodiscard]] size_t in_review() const { return std::min(queue_.size(), kSeriesInAReview); }
  [[nodiscard]] uint64_t digest_of_queue() const;

  const Profile& profile_;
  std::map<SeriesKey, Series> series_;
  std::deque<SeriesKey> queue_;  // those that were called since their last review
  std::set<SeriesKey> unseen_;   // whose only call was taken back
  uint64_t starts_ = 0;
  bool has_persistent_ = false;
  bool dpu_is_lost_ = false;
  uint64_t interval_ = 1;    // calls between two reviews
  uint64_t calls_left_ = 1;  // until the next
  struct {
    uint64_t calls_left = 0;
    bool made = false;
    bool queued = false;
  } last_call_;
};

}  // namespace dpuo::policy
