#include "tests/unit/mpi/fake/scheduler.hpp"

#include <algorithm>

namespace dpuo::fake {
namespace {

constexpr size_t kStackBytes = 512 << 10;
constexpr size_t kMostRanks = 4;
constexpr int kMostEvents = 100'000;  // more is a livelock

Scheduler* running = nullptr;

}  // namespace

void Scheduler::enter() {
  Rank& rank = *running->ranks_[running->current_];
  rank.body();
  rank.has_ended = true;
}

void Scheduler::add_rank(std::function<void()> body) {
  static std::vector<char> stacks(kMostRanks * kStackBytes);
  Rank& rank = *ranks_.emplace_back(std::make_unique<Rank>(Rank{std::move(body)}));
  getcontext(&rank.context);
  rank.context.uc_stack.ss_sp = &stacks.at((ranks_.size() - 1) * kStackBytes);
  rank.context.uc_stack.ss_size = kStackBytes;
  rank.context.uc_link = &main_;
  makecontext(&rank.context, enter, 0);
}

bool Scheduler::run(const std::function<void(Events&)>& list_events) {
  running = this;
  Events events;
  for (int step = 0; step < kMostEvents; ++step) {
    events.clear();
    for (int index = 0; index < std::ssize(ranks_); ++index) {
      const Rank& rank = *ranks_[index];
      if (rank.has_ended || (rank.awaited ? !rank.awaited() : rank.idle_polls >= kPollsUntilSleep))
        continue;
      events.emplace_back([this, index] {
        on_switch_(current_ = index);
        swapcontext(&main_, &ranks_[index]->context);
        current_ = -1;
      });
    }
    list_events(events);
    // What follows the last rank's end can only spoil a buffer, in any order.
    const bool have_ended = std::ranges::all_of(ranks_, &Rank::has_ended);
    if (events.empty()) return have_ended;
    events[events.size() == 1 || have_ended ? 0 : order_.choose(events.size())]();
  }
  return false;
}

void Scheduler::pause() {
  swapcontext(&ranks_[current_]->context, &main_);
}

void Scheduler::sleep_until(std::function<bool()> condition) {
  Rank& rank = *ranks_[current_];
  if (condition()) return;
  rank.awaited = std::move(condition);
  pause();
  rank.awaited = nullptr;
  rank.idle_polls = 0;
}

void Scheduler::idle() {
  if (++ranks_[current_]->idle_polls >= kPollsUntilSleep) return pause();
  may_pause();
}

}  // namespace dpuo::fake
