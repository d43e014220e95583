#include "client/bench/settings.hpp"

#include <sched.h>

#include <CLI/CLI.hpp>

#include "common/sys/version.hpp"

namespace dpuo::bench {

Settings parse_settings(int argc, char** argv) {
  Settings settings;
  CLI::App app("Benchmarks of dpu-offload. Start them with srun or mpirun.", "dpu-offload-bench");
  app.set_version_flag("--version", std::string("dpu-offload-bench ") + release_version());
  app.require_subcommand(1);
  const auto add_command = [&](const char* name, const char* description) {
    CLI::App* command = app.add_subcommand(name, description);
    command
        ->add_option("--mpi", settings.mpi,
                     "The MPI to use (default: mpich under PMI, else openmpi)")
        ->check(CLI::IsMember({"openmpi", "mpich"}));
    command->add_flag("--csv", settings.csv, "Print comma-separated values");
    command
        ->add_option("--threads-on", settings.threads_cpu, "Move the MPI's own threads to this CPU")
        ->check(CLI::Range(0, CPU_SETSIZE - 1));
    command->option_defaults()->always_capture_default();
    return command;
  };
  const auto add_cases = [&](CLI::App* command) {
    std::vector<std::string> choices = kOperationNames;
    choices.insert(choices.end(), {kExchangeName, "all"});
    command->add_option("--ops", settings.operations, "Operations")
        ->delimiter(',')
        ->check(CLI::IsMember(choices));
    command->add_option("--sizes", settings.sizes, "Bytes in one rank's block, as 256K,1M")
        ->delimiter(',')
        ->transform(CLI::AsSizeValue(false))
        ->check(CLI::Range(4, 1 << 30));
  };

  CLI::App* overlap = add_command(
      "overlap", "Time collectives alone and beside computation, on the host MPI and offloaded");
  add_cases(overlap);
  overlap->add_option("--seconds", settings.seconds, "Time to spend on each operation and size")
      ->check(CLI::Range(0.0, 3600.0));
  overlap
      ->add_option("--late", settings.late_us, "Microseconds by which the last rank arrives late")
      ->check(CLI::Range(0, 10'000'000));
  overlap->add_flag("--alone", settings.alone_only, "Measure only the time without computation");

  CLI::App* series =
      add_command("series", "Time a short run of calls as a whole, with a barrier after each");
  add_cases(series);
  series->add_option("--calls", settings.calls, "Calls in the run")
      ->check(CLI::Range(1, 1'000'000));
  series->add_option("--window", settings.window, "Operations that each call posts at once")
      ->check(CLI::Range(1, 1024));
  series
      ->add_option("--work", settings.work,
                   "Computation before the wait, in units of some 20 us for each MiB, as 0,40")
      ->delimiter(',')
      ->check(CLI::Range(0, 1'000'000));
  series->add_option("--work-from", settings.work_from, "Calls before the first that computes")
      ->check(CLI::Range(0, 1'000'000));

  CLI::App* uneven = add_command("uneven", "Time a blocking collective among ranks of uneven load");
  uneven->add_option("--op", settings.blocking_operation, "The collective")
      ->check(CLI::IsMember({"allgatherv", "bcast"}));
  uneven->add_option("--size", settings.block_bytes, "Bytes in one rank's block, as 128K")
      ->transform(CLI::AsSizeValue(false))
      ->check(CLI::Range(4, 1 << 30));
  uneven->add_option("--calls", settings.calls, "Steps in the run")
      ->check(CLI::Range(1, 1'000'000));
  uneven
      ->add_option("--load", settings.load_us,
                   "Mean microseconds of work in a step; a rank draws from 0 to twice that")
      ->check(CLI::Range(0, 10'000'000));

  CLI::App* pending =
      add_command("pending", "Time the CPU of small calls beside many large requests");
  pending->add_option("--counts", settings.counts, "Large requests, as 1000,10000")
      ->delimiter(',')
      ->check(CLI::Range(0, 100'000));
  pending->add_option("--states", settings.states, "What has become of them")
      ->delimiter(',')
      ->check(CLI::IsMember(kBacklogStates));

  CLI::App* fft = add_command("fft", "Time a distributed 3-D FFT that overlaps its transposes");
  fft->add_option("--points", settings.points, "Points along each axis; a multiple of the ranks")
      ->check(CLI::Range(8, 4096));
  fft->add_option("--fields", settings.fields, "Fields in the pipeline")
      ->check(CLI::Range(1, 1000));
  fft->add_option("--repeats", settings.repeats, "Runs to take the median of")
      ->check(CLI::Range(1, 1000));
  fft->add_flag("--poll", settings.poll,
                "Call MPI_Test after each plane, to help the host MPI along");
  fft->add_flag("--cold", settings.cold, "Time the first run too, with no warm-up before it");

  add_command("calls", "Time what the interposer adds to a call that stays on the host");

  add_command("messages",
              "Time what it adds to a small send or receive, and the posts of large ones");

  CLI::App* channel =
      app.add_subcommand("channel", "Time messages between one rank and its DPU; needs no MPI");
  channel->option_defaults()->always_capture_default();
  channel->add_flag("--csv", settings.csv, "Print comma-separated values");
  channel->add_option("--sizes", settings.channel_sizes, "Bytes in a message, as 8,64K")
      ->delimiter(',')
      ->transform(CLI::AsSizeValue(false))
      ->check(CLI::Range(0, 1 << 30));
  channel->add_option("--seconds", settings.channel_seconds, "Time to spend on each line")
      ->check(CLI::Range(0.0, 60.0));

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    std::exit(app.exit(error));
  }
  settings.command = app.get_subcommands().front()->get_name();
  if (std::find(settings.operations.begin(), settings.operations.end(), "all") !=
      settings.operations.end()) {
    settings.operations = kOperationNames;
  }
  return settings;
}

}  // namespace dpuo::bench
