#include "client/mpi/core/ledger.hpp"

#include <gtest/gtest.h>

namespace dpuo::mpi {
namespace {

TEST(Ledger, ObjectsOnlyToACallThatItKnowsToDiffer) {
  Ledger ledger;
  EXPECT_FALSE(ledger.contradicts({.sequence = 0}));
  ledger.settle(0);
  EXPECT_TRUE(ledger.contradicts({.sequence = 0}));

  const auto sends_to_rank_1 =
      std::make_shared<const Operation>(Operation{Kind::alltoallv, BlockList({{1, 0, 4096}})});
  ledger.add_offloaded(1, sends_to_rank_1);
  ledger.settle(1);
  EXPECT_FALSE(ledger.contradicts({.sequence = 1, .rank = 1, .receives = 4096}));
  EXPECT_TRUE(ledger.contradicts({.sequence = 1, .rank = 1, .sends = 1, .receives = 4096}));

  for (uint64_t sequence = 2; sequence < 100; ++sequence) {
    ledger.add_offloaded(sequence, sends_to_rank_1);
    ledger.settle(sequence);
  }
  EXPECT_FALSE(ledger.contradicts({.sequence = 1}));
}

}  // namespace
}  // namespace dpuo::mpi
