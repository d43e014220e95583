// How much of a collective hides behind computation. docs/performance.md gives the method.
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "client/bench/collective.hpp"
#include "client/bench/commands.hpp"
#include "client/bench/timing.hpp"
#include "common/text/format.hpp"
#include "common/text/text.hpp"

namespace dpuo::bench {
namespace {

constexpr int kFewestRounds = 5;
constexpr int kMostRounds = 200;

// Each sample is that of the slowest rank.
struct Samples {
  Mode mode;
  std::vector<double> alone;
  std::vector<double> on_time;  // but this: the mean `alone` of the ranks that were not late
  std::vector<double> post;
  std::vector<double> compute;
  std::vector<double> both;
  std::vector<double> cpu;
};

int64_t rescaled(int64_t units, double took, double wanted) {
  return static_cast<int64_t>(std::ceil(static_cast<double>(units) * wanted / took));
}

class Experiment {
 public:
  Experiment(const Settings& settings, const std::string& name, uint64_t bytes)
      : settings_(settings),
        collective_(name, bytes),
        is_late_(settings.late_us != 0 && world_rank() == world_size() - 1) {
    results_.push_back({Mode::host});
    if (has_interposer()) results_.push_back({Mode::offload});
  }

  std::vector<Samples> run() {
    for (const Samples& samples : results_) collective_.check(samples.mode);
    repeat(settings_.alone_only ? 1 : 0.25, [&](Samples& samples) { time_alone(samples); });
    if (!settings_.alone_only) {
      // By the host MPI: more work would hide a slower route for free.
      const double time = std::max(median(results_.front().alone) - settings_.late_us, 1.0);
      int64_t units = work_that_takes(time);
      repeat(0.55, [&](Samples& samples) {
        time_with_compute(samples, units);
        // A machine's speed drifts, and too little work would show as lost overlap.
        units = rescaled(units, samples.compute.back(), time);
      });
      repeat(0.2, [&](Samples& samples) { time_cpu(samples, 1.25 * median(samples.alone)); });
    }
    for (const Samples& samples : results_) collective_.check(samples.mode);
    return results_;
  }

 private:
  // Takes the modes in turn, so that a disturbance hits both.
  template <class Measure>
  void repeat(double share_of_time, Measure measure) {
    const double end = now() + share_of_time * settings_.seconds * 1e6;
    for (int round = 0; round < kMostRounds; ++round) {
      if (round >= kFewestRounds && largest_of_all_ranks(now() - end) > 0) break;
      for (Samples& samples : results_) measure(samples);
    }
  }

  [[nodiscard]] double start() const {
    const double instant = line_.wait();
    if (is_late_) sleep_until(instant + settings_.late_us);
    return instant;
  }

  void time_alone(Samples& samples) {
    const double begin = start();
    const double before_post = now();
    collective_.post(samples.mode);
    const double posted = now();
    collective_.wait(samples.mode);
    const double took = now() - begin;
    samples.alone.push_back(largest_of_all_ranks(took));
    samples.on_time.push_back(sum_of_all_ranks(is_late_ ? 0 : took) /
                              std::max(world_size() - 1, 1));
    samples.post.push_back(largest_of_all_ranks(posted - before_post));
  }

  [[nodiscard]] double time_compute(int64_t units) const {
    const double begin = start();
    compute(units);
    return largest_of_all_ranks(now() - begin);
  }

  [[nodiscard]] int64_t work_that_takes(double time) const {
    constexpr int64_t kProbe = 40;
    std::vector<double> probes(5);
    for (double& took : probes) {
      const double begin = line_.wait();
      compute(kProbe);
      took = largest_of_all_ranks(now() - begin);
    }
    return rescaled(kProbe, *std::min_element(probes.begin(), probes.end()), time);
  }

  void time_with_compute(Samples& samples, int64_t units) {
    samples.compute.push_back(time_compute(units));
    const double begin = start();
    collective_.post(samples.mode);
    compute(units);
    collective_.wait(samples.mode);
    samples.both.push_back(largest_of_all_ranks(now() - begin));
  }

  // What the collective costs a rank that sleeps while it could run, as it would otherwise compute.
  void time_cpu(Samples& samples, double pause) {
    const double begin = start();
    const double before = cpu_time();
    collective_.post(samples.mode);
    const double before_sleep = thread_cpu_time();
    sleep_until(begin + pause);
    const double sleep_itself = thread_cpu_time() - before_sleep;
    collective_.wait(samples.mode);
    samples.cpu.push_back(largest_of_all_ranks(cpu_time() - before - sleep_itself));
  }

  const Settings& settings_;
  Collective collective_;
  bool is_late_;
  StartLine line_;
  std::vector<Samples> results_;
};

std::string number(double value, const char* absent) {
  return std::isnan(value) ? absent : sformat("{:.{}f}", value, value < 100 ? 1 : 0);
}

void print(const Settings& settings, const std::vector<std::string>& cells) {
  std::string line = sformat("{:<22}{:>8}  {:<8}", cells[0], cells[1], cells[2]);
  for (size_t i = 3; i < cells.size(); ++i) line += sformat("{:>11}", cells[i]);
  std::puts((settings.csv ? join(cells, ",") : line).c_str());
  std::fflush(stdout);
}

void print_heading(const Settings& settings) {
  std::vector<std::string> cells{"operation", "bytes",     "mode",    "alone_us", "compute_us",
                                 "both_us",   "overlap_%", "post_us", "cpu_us"};
  if (settings.late_us != 0) cells.emplace_back("on_time_us");
  print(settings, cells);
}

void print_row(const Settings& settings, const std::string& name, uint64_t bytes,
               const Samples& samples) {
  const double alone = median(samples.alone);
  const double compute = median(samples.compute);
  const double both = median(samples.both);
  const double hidden = std::clamp(1 - (both - compute) / (alone - settings.late_us), 0.0, 1.0);
  std::vector<std::string> cells{name, settings.csv ? std::to_string(bytes) : format_bytes(bytes),
                                 samples.mode == Mode::host ? "host" : "offload"};
  const char* absent = settings.csv ? "" : "-";
  for (const double value :
       {alone, compute, both, 100 * hidden, median(samples.post), median(samples.cpu)}) {
    cells.push_back(number(value, absent));
  }
  if (settings.late_us != 0) cells.push_back(number(median(samples.on_time), absent));
  print(settings, cells);
}

}  // namespace

void overlap(const Settings& settings) {
  const bool prints = world_rank() == 0;
  if (prints) print_heading(settings);
  size_t done = 0;
  for (const std::string& name : settings.operations) {
    for (const uint64_t bytes : settings.sizes) {
      // A table is its own progress; CSV usually goes to a file.
      if (prints && settings.csv) {
        std::fprintf(stderr, "[%zu/%zu] %s, %s\n", ++done,
                     settings.operations.size() * settings.sizes.size(), name.c_str(),
                     format_bytes(bytes).c_str());
      }
      for (const Samples& samples : Experiment(settings, name, bytes).run()) {
        if (prints) print_row(settings, name, bytes, samples);
      }
    }
  }
  if (prints && !settings.csv) std::printf("The data was right on all %d ranks.\n", world_size());
}

}  // namespace dpuo::bench
