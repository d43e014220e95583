#pragma once

#include <ucontext.h>

#include <functional>
#include <memory>
#include <random>
#include <vector>

// Runs several ranks in one thread, and deals their steps and the world's in a chosen order.
namespace dpuo::fake {

class Order {
 public:
  virtual ~Order() = default;
  // One of `count`, which is at least 2.
  virtual size_t choose(size_t count) = 0;
  // Whether a rank is interrupted here, in the midst of a call.
  virtual bool interrupts() { return false; }
};

class SeededOrder final : public Order {
 public:
  explicit SeededOrder(uint32_t seed) : random_(seed + 1), bias_(random_() % 3) {}

  // Runs that favour the first or the last let some things fall far behind.
  size_t choose(size_t count) override {
    const size_t a = random_() % count;
    const size_t b = random_() % count;
    return std::array{a, std::min(a, b), std::max(a, b)}[bias_];
  }
  bool interrupts() override { return random_() % 8 == 0; }

 private:
  std::minstd_rand random_;
  size_t bias_;
};

// Each run takes the next order, depth first.
class EveryOrder final : public Order {
 public:
  size_t choose(size_t count) override {
    if (depth_ == path_.size()) path_.emplace_back(0, count);
    return path_[depth_++].first;
  }
  // After a run. False if that was the last.
  bool advance() {
    depth_ = 0;
    while (!path_.empty() && ++path_.back().first == path_.back().second) path_.pop_back();
    return !path_.empty();
  }

 private:
  std::vector<std::pair<size_t, size_t>> path_;
  size_t depth_ = 0;
};

// What may happen next.
using Events = std::vector<std::function<void()>>;

class Scheduler {
 public:
  // `on_switch` is told which rank runs next.
  Scheduler(Order& order, std::function<void(int)> on_switch)
      : order_(order), on_switch_(std::move(on_switch)) {}

  void add_rank(std::function<void()> body);
  // Returns whether all ranks have ended, once nothing more can happen.
  bool run(const std::function<void(Events&)>& list_events);

  [[nodiscard]] int current() const { return current_; }
  // Something has changed for this rank.
  void wake(int rank) { ranks_[rank]->idle_polls = 0; }
  // The rest is for the rank that runs.
  void pause();
  void sleep_until(std::function<bool()> condition);
  void may_pause() {
    if (order_.interrupts()) pause();
  }
  // It has looked for news in vain. After enough of that it sleeps until it is woken.
  void idle();

 private:
  static constexpr int kPollsUntilSleep = 40;
  struct Rank {
    std::function<void()> body;
    ucontext_t context{};
    std::function<bool()> awaited;
    int idle_polls = 0;
    bool has_ended = false;
  };

  static void enter();

  Order& order_;
  std::function<void(int)> on_switch_;
  std::vector<std::unique_ptr<Rank>> ranks_;
  ucontext_t main_{};
  int current_ = -1;
};

}  // namespace dpuo::fake
