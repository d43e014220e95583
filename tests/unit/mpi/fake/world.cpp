#include "tests/unit/mpi/fake/world.hpp"

#include <cstring>
#include <numeric>

namespace dpuo::fake {
namespace {

mpi::Host hooks;

void install(const char* name, void* hook) {
#define DPUO_INSTALL(function, words)    \
  if (std::strcmp(name, #function) == 0) \
    hooks.function = reinterpret_cast<decltype(hooks.function)>(hook);
  DPUO_MPI_3_FUNCTIONS(DPUO_INSTALL)
}

// Each reading is a little later, so a sender loses patience within a few polls.
Clock::time_point hasty_clock() {
  static Clock::time_point now;
  return now += std::chrono::microseconds(200);
}

}  // namespace

const mpi::Host& hooked() {
  [[maybe_unused]] static const bool installed = [] {
    const mpi::Loader loader{.install = install,
                             .fortran_request = []() -> mpi::FortranRequest* { return nullptr; }};
    mpi::install_collectives(loader);
    mpi::install_completions(loader);
    mpi::install_messages(loader);
    mpi::install_probes(loader);
    return true;
  }();
  return hooks;
}

World::World(Order& order, int ranks, Dpus kind)
    : scheduler(order, [this](int rank) { mpi::active = ranks_[rank].get(); }),
      host(scheduler, ranks),
      kind_(kind) {
  dpus.emplace(scheduler, ranks, kind != Dpus::required);
  mpi::Job job{.rules = {.min_size = kMinSize,
                         .min_size_given = true,
                         .must_survive = kind != Dpus::required}};
  job.host_of.resize(ranks);
  std::iota(job.host_of.begin(), job.host_of.end(), 0);
  for (int rank = 0; rank < ranks; ++rank) {
    mpi::Interposer& own = *ranks_.emplace_back(std::make_unique<mpi::Interposer>(
        job, FakeMpi::handle_of(FakeMpi::kOurs, rank), FakeMpi::handle_of(FakeMpi::kSelf, rank),
        mpi::HostFacts{.largest_tag = 100}));
    own.dpu = &dpus->port_of(rank);
    own.now = hasty_clock;
    if (rank == 0) mpi::Communicator::adopt_world(own);
    mpi::Communicator::adopt(own, FakeMpi::handle_of(FakeMpi::kProgram, rank), 1);
  }
}

// In the order of MPI_Finalize.
World::~World() {
  mpi::Communicator::forget_all();
  for (const auto& rank : ranks_) rank->dpu = nullptr;
  dpus.reset();
  host.delete_attributes();
}

void World::barrier() {
  const int awaited = (arrivals_++ / size() + 1) * size();
  scheduler.sleep_until([this, awaited] { return arrivals_ >= awaited; });
}

std::string World::run(const std::function<void(int)>& program) {
  std::string fault;
  for (int rank = 0; rank < size(); ++rank) {
    scheduler.add_rank([&, rank] {
      try {
        program(rank);
        if (!ranks_[rank]->requests.empty()) throw std::logic_error("a request is left");
      } catch (const std::exception& error) {
        if (fault.empty()) fault = sformat("rank {}: {}", rank, error.what());
      }
    });
  }
  const bool has_ended = scheduler.run([this](Events& events) {
    host.list_events(events);
    dpus->list_events(events);
    // Not as the way out of a hang.
    if (kind_ == Dpus::fail_at_any_step && !dpus->has_failed() && !events.empty() &&
        events_before_failure-- <= 0) {
      events.emplace_back([this] { dpus->fail(); });
    }
  });
  if (!fault.empty()) return fault;
  if (!has_ended) return "it hangs";
  return dpus->has_stray_half() ? "a half is left on a DPU" : "";
}

}  // namespace dpuo::fake
