#include "client/mpi/policy/faster.hpp"

#include "client/mpi/policy/communicator.hpp"
#include "client/mpi/report/stopwatch.hpp"

namespace dpuo::mpi {
namespace {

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

}  // namespace dpuo::mpi
