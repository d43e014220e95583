// Legal programs on the real hooks and state machines, between fake ports, in many orders.
#include <gtest/gtest.h>

#include "tests/unit/mpi/fake/program.hpp"

namespace dpuo::fake {
namespace {

using Dpus = World::Dpus;
using Send = Program::Send;
using Receive = Program::Receive;
using Script = std::function<void(Program&, int rank, World&)>;

constexpr int kLarge = 240;

struct Totals {
  size_t runs = 0;
  size_t moved = 0;
  size_t replaced = 0;
  size_t redone = 0;
};

std::string run(World& world, const Script& script, Totals& totals) {
  Program::Log log;
  std::deque<Program> programs;
  for (int rank = 0; rank < world.size(); ++rank) programs.emplace_back(world, rank, log);
  std::string fault = world.run([&](int rank) { script(programs[rank], rank, world); });
  if (!std::ranges::all_of(programs, &Program::are_spoilt_buffers_untouched))
    fault += " a buffer was written too late";
  ++totals.runs;
  totals.moved += world.dpus->operations_moved;
  totals.replaced += world.dpus->sends_replaced;
  totals.redone += world.dpus->frames_sent != 0 ? 1 : 0;
  return fault;
}

// Some messages and collectives, all of which are complete at its end. Ranks draw the same numbers.
class Phase {
 public:
  Phase(std::minstd_rand& random, int ranks) : random_(random), ranks_(ranks) {
    for (int count = draw(7); count > 0; --count) {
      const int from = draw(ranks);
      const int bytes = std::array{0, 0, 5, World::kMinSize, kLarge, kLarge}[draw(6)];
      messages_.push_back({from, (from + 1 + draw(ranks - 1)) % ranks, draw(3) / 2, bytes});
    }
    for (int count = draw(4) - 1; count > 0; --count) {
      collectives_.emplace_back(
          std::array{Kind::alltoall, Kind::bcast, Kind::allreduce, Kind::gather}[draw(4)],
          draw(ranks));
    }
    ending_ = draw(3);
  }

  void run(Program& program, int rank, World& world) {
    std::minstd_rand own(random_() + rank * 7919);
    own.discard(2);
    for (const auto& [kind, root] : collectives_) program.post_collective(kind, root);
    // Only the second of the two may block.
    const bool sends_first = own() % 2 == 0;
    if (sends_first) send(program, rank, own, false);
    receive(program, rank, own, sends_first);
    if (!sends_first) send(program, rank, own, true);

    // Progress must not depend on a rank that sits in a barrier.
    const auto way = [&] { return static_cast<int>(own() % Program::kWaysToComplete); };
    if (ending_ == 1) program.complete_sends(way());
    if (ending_ == 2) program.complete_receives(way());
    if (ending_ != 0) world.barrier();
    program.complete_both(way());
    world.barrier();
  }

 private:
  struct Planned {
    int from;
    int to;
    int tag;
    int bytes;
  };

  int draw(int count) { return static_cast<int>(random_() / 16 % count); }

  void send(Program& program, int rank, std::minstd_rand& own, bool may_block) {
    for (const Planned& one : messages_) {
      if (one.from == rank)
        program.send(static_cast<Send>(own() % (may_block ? 5 : 4)), one.to, one.tag, one.bytes);
    }
  }

  // Receives for one source keep the order of its sends, so each may have any tag.
  void receive(Program& program, int rank, std::minstd_rand& own, bool may_block) {
    std::vector<Planned> mine;
    std::ranges::copy_if(messages_, std::back_inserter(mine),
                         [&](const Planned& one) { return one.to == rank; });
    const bool takes_any = own() % 4 == 0;
    const bool has_one_source =
        std::ranges::all_of(mine, [&](const Planned& one) { return one.from == mine[0].from; });
    for (size_t i = 0; i < mine.size(); ++i) {
      const Planned& one = mine[i];
      const int source =
          takes_any || (has_one_source && own() % 4 == 0) ? MPI_ANY_SOURCE : one.from;
      const int tag = takes_any || own() % 4 == 0 ? MPI_ANY_TAG : one.tag;
      if (may_block && own() % 4 == 0) {
        const bool has_twin =
            i + 1 < mine.size() && mine[i + 1].from == one.from && mine[i + 1].tag == one.tag;
        program.receive(static_cast<Receive>(own() % 2), source, tag);
        if (has_twin) program.receive(Receive::non_blocking, source, tag);
        if (program.cancel(has_twin ? 1 : 0)) program.receive(Receive::non_blocking, source, tag);
        if (has_twin) ++i;
        continue;
      }
      const int capacity = !takes_any && own() % 2 == 0 ? one.bytes : Program::kCapacity;
      program.receive(static_cast<Receive>(own() % (may_block ? 5 : 2)), source, tag, capacity);
    }
  }

  std::minstd_rand& random_;
  int ranks_;
  std::vector<Planned> messages_;
  std::vector<std::pair<Kind, int>> collectives_;
  int ending_;
};

void run_seeded(Dpus dpus, uint32_t first_seed, uint32_t runs) {
  Totals totals;
  for (uint32_t seed = first_seed; seed < first_seed + runs; ++seed) {
    SeededOrder order(seed);
    World world(order, 2 + static_cast<int>(seed % 3 / 2), dpus);
    world.events_before_failure = static_cast<int>(seed / 3 % 80);
    const auto script = [seed](Program& program, int rank, World& own) {
      std::minstd_rand random(mix(0, seed));
      for (int phase = 0; phase < 2; ++phase) Phase(random, own.size()).run(program, rank, own);
    };
    ASSERT_EQ(run(world, script, totals), "") << "with seed " << seed;
  }
  EXPECT_GT(totals.moved, runs);
  EXPECT_GT(totals.replaced, runs / 50);
  EXPECT_EQ(totals.redone > runs / 3, dpus == Dpus::fail_at_any_step) << totals.redone;
}

TEST(SeededOrders, WithDpusThatAreRequired) {
  run_seeded(Dpus::required, 0, 40'000);
}

TEST(SeededOrders, WithDpusThatArePreferred) {
  run_seeded(Dpus::preferred, 100'000, 10'000);
}

TEST(SeededOrders, WithDpusThatFail) {
  run_seeded(Dpus::fail_at_any_step, 200'000, 50'000);
}

void run_in_every_order(Dpus dpus, const Script& script) {
  Totals totals;
  EveryOrder order;
  do {
    World world(order, 2, dpus);
    ASSERT_EQ(run(world, script, totals), "") << "in order " << totals.runs;
  } while (order.advance());
  EXPECT_GT(totals.moved, 0U);
  EXPECT_EQ(totals.redone != 0, dpus == Dpus::fail_at_any_step);
  testing::Test::RecordProperty("orders", static_cast<int>(totals.runs));
}

TEST(EveryOrder, ASendEndsWhileItsWildcardReceiverSitsInABarrier) {
  run_in_every_order(Dpus::required, [](Program& program, int rank, World& world) {
    if (rank == 0) program.send(Send::blocking, 1, 0, kLarge);
    if (rank == 1) program.receive(Receive::non_blocking, MPI_ANY_SOURCE, 0);
    world.barrier();
    program.complete_receives(0);
  });
}

TEST(EveryOrder, AReceiveIsCancelledAsItsMessageComes) {
  run_in_every_order(Dpus::required, [](Program& program, int rank, World& /*world*/) {
    if (rank == 0) return program.send(Send::freed, 1, 0, kLarge);
    program.receive(Receive::non_blocking, 0, 0);
    if (program.cancel(0)) program.receive(Receive::blocking, 0, 0);
  });
}

TEST(EveryOrder, AnEmptyMessageAndAMarkerShareATag) {
  run_in_every_order(Dpus::required, [](Program& program, int rank, World& world) {
    if (rank == 0) program.send(Send::freed, 1, 0, 0);
    if (rank == 0) program.send(Send::freed, 1, 0, kLarge);
    world.barrier();
    for (int i = 0; i < 2 && rank == 1; ++i) program.receive(Receive::non_blocking, 0, MPI_ANY_TAG);
    program.complete_receives(0);
  });
}

TEST(EveryOrder, AMessageOutlivesTheDpusWhileItsSenderSitsInABarrier) {
  run_in_every_order(Dpus::fail_at_any_step, [](Program& program, int rank, World& /*world*/) {
    if (rank == 0) program.send(Send::freed, 1, 0, kLarge);
    if (rank == 1) program.receive(Receive::blocking, 0, 0);
  });
}

TEST(EveryOrder, ABroadcastOutlivesTheDpusWhileItsRootSitsInABarrier) {
  run_in_every_order(Dpus::fail_at_any_step, [](Program& program, int rank, World& world) {
    program.post_collective(Kind::bcast, 0);
    if (rank == 0) world.barrier();
    program.complete_receives(0);
    if (rank == 1) world.barrier();
  });
}

}  // namespace
}  // namespace dpuo::fake
