#pragma once

#include <array>
#include <cstdint>
#include <optional>

// when=faster for the calls of one kind and size. It uses integers alone, so that ranks which give
// it the same numbers get the same route.
namespace dpuo::policy {

// Sums over some calls, in nanoseconds.
struct Timing {
  uint64_t calls = 0;
  uint64_t lost = 0;    // in posts and waits
  uint64_t window = 0;  // in which the program did something else
};

// What the site's profile says of one such call.
struct Forecast {
  uint64_t host_alone = 0;
  uint64_t dpu_alone = 0;
  bool favours_dpu = false;
  uint64_t host_beside = 0;
  uint64_t dpu_beside = 0;
};

class Series {
 public:
  // Why it has its route.
  enum class Reason : uint8_t { first_calls, profile, hidden, no_window, looking, loses_less };

  // Of one call on one route.
  struct Estimate {
    uint64_t lost = 0;
    uint64_t window = 0;

    // Whether there is enough computation to be worth hiding the call behind.
    [[nodiscard]] bool has_window() const { return 4 * window >= lost; }
  };

  // `may_win_alone` is for blocking collectives, which come here only if the user has asked for
  // that.
  explicit Series(std::optional<Forecast> forecast, bool may_win_alone = false);

  [[nodiscard]] bool on_dpu() const { return on_dpu_; }
  [[nodiscard]] Reason reason() const { return reason_; }
  [[nodiscard]] const std::optional<Estimate>& estimate(bool dpu) const {
    return estimates_[dpu ? 1 : 0];
  }

  // Notes a call of this rank. One that ran on the other route does not count.
  void add(bool on_dpu, uint64_t lost, uint64_t window);
  Timing take_timing();
  // Chooses the route, from what `ranks` ranks have timed. Returns whether the next look is urgent.
  bool review(const Timing& all, uint64_t ranks);

 private:
  void learn(const Timing& all, uint64_t ranks);
  [[nodiscard]] bool may_gain(const Estimate& call) const;
  [[nodiscard]] bool dpu_is_better(const Estimate& dpu, const Estimate& host) const;
  [[nodiscard]] bool is_warm() const;
  [[nodiscard]] bool is_outdated(const Estimate& other) const;
  [[nodiscard]] bool can_afford(uint64_t loss_of_one_call) const;
  [[nodiscard]] std::pair<bool, Reason> choose_on_dpu() const;
  [[nodiscard]] std::pair<bool, Reason> choose_on_host() const;

  std::optional<Forecast> forecast_;
  bool may_win_alone_;
  bool on_dpu_;
  Reason reason_;
  std::array<std::optional<Estimate>, 2> estimates_;  // of the host, and of the DPU
  Timing own_;
  // Since the route last changed:
  uint64_t looks_ = 0;
  uint64_t calls_ = 0;
  uint64_t elapsed_ = 0;
};

}  // namespace dpuo::policy
