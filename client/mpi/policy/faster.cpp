#include "client/mpi/policy/faster.hpp"

#include "client/mpi/policy/communicator.hpp"
#include "client/mpi/report/stopwatch.hpp"

namespace dpuo::mpi {
namespace {

// A vote's result is needed this many calls after it was posted. A rank would have to wait for it
// there if it ran so far ahead of another, so one that shows such habits vetoes any change.
constexpr uint64_t kTurnsToCount = 8;
constexpr uint32_t kMostPending = kTurnsToCount / 2;

double weight_of(uint64_t bytes) {
  if (bytes == 0) return 1;
  return static_cast<double>(bytes) / static_cast<double>(uint64_t{1} << size_class_of(bytes));
}

}  // namespace

Faster::~Faster() {
  for (const auto& [key, series] : series_) {
    if (series.trial.is_running()) stopwatch.remove_user();
  }
}

void Faster::begin_turn(Series& series, uint64_t bytes) {
  const bool was_running = series.trial.is_running();
  series.trial.begin_turn(stopwatch.read(), weight_of(bytes));
  if (series.trial.is_running() && !was_running) stopwatch.add_user();
  if (!series.trial.is_running() && was_running) stopwatch.remove_user();
}

void Faster::take_back_turn(Series& series) {
  const std::lock_guard lock(comm_.mutex);
  if (series.trial.is_running()) stopwatch.remove_user();
  series.trial.take_back_turn();
  if (series.trial.is_running()) stopwatch.add_user();
}

void Faster::conclude(const Key& key, Series& series, const Finding& finding, uint64_t pause) {
  series.trial.conclude(finding, pause);
  const auto [kind, form, size_class] = key;
  comm_.runtime.report.add_lesson({kind, form, size_class, finding, series.trial.prefers_dpu()});
}

bool Faster::takes_message(uint64_t bytes) {
  if (!comm_.runtime.rules.adapts) return true;
  const std::lock_guard lock(comm_.mutex);
  const Key key{Kind::send, Form::non_blocking, size_class_of(bytes)};
  Series& series = series_[key];
  // The sends between two waits are one turn, however many neighbours a rank has.
  if (!series.trial.has_waited(stopwatch.read())) {
    series.trial.join_turn(weight_of(bytes));
    return series.trial.takes_dpu();
  }
  begin_turn(series, bytes);
  series.trial.leave_host_if_it_loses();
  if (series.trial.turn() == Trial::kTurns) {
    const Finding finding = series.trial.finding();
    const uint64_t last = series.trial_at;
    series.trial_at =
        next_trial_of_messages(last, finding, finding.favours_dpu(series.trial.prefers_dpu()));
    conclude(key, series, finding, series.trial_at - last - Trial::kTurns);
  }
  return series.trial.takes_dpu();
}

Faster::Turn Faster::take_collective(Kind kind, Form form, uint64_t bytes, bool has_large_block) {
  if (!comm_.runtime.rules.adapts) return {true};
  std::unique_lock lock(comm_.mutex);
  // Ranks start persistent requests in any order, so they cannot vote there.
  const Key key{kind, form == Form::persistent ? Form::non_blocking : form, size_class_of(bytes)};
  Series& series = series_[key];
  if (form == Form::persistent) return {series.trial.prefers_dpu()};

  begin_turn(series, bytes);
  const uint64_t turn = series.trial.turn();
  if (turn == 0) series.vetoes = false;
  // Of small blocks we do not see how far ahead they are posted.
  series.vetoes |= series.on_dpu >= kMostPending || !has_large_block;
  if (turn == Trial::kTurns && !series.vote) {
    Finding own = series.trial.finding();
    own.vetoes = series.vetoes ? 1 : 0;
    series.vote = comm_.runtime.votes.post(comm_.handle(), own);
  } else if (turn == Trial::kTurns + kTurnsToCount && series.vote) {
    const std::shared_ptr<Votes::Vote> vote = std::exchange(series.vote, nullptr);
    lock.unlock();
    const Finding all = vote->own.vetoes != 0 ? vote->own : count(*vote);
    lock.lock();
    conclude(key, series, all, all.affordable_pause());
  }
  return {series.trial.takes_dpu(), &series};
}

Finding Faster::count(Votes::Vote& vote) {
  Runtime& runtime = comm_.runtime;
  while (!runtime.votes.is_counted(vote)) {
    runtime.requests.poll_background();
    runtime.requests.pause();
  }
  return vote.sum;
}

}  // namespace dpuo::mpi
