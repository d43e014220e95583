#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <map>
#include <random>

#include "client/mpi/core/envelopes.hpp"

namespace dpuo::mpi {
namespace {

constexpr int kAny = Envelope::kAny;

// Matches as MPI does, and checks that every number that ReceiveCounts gives comes true.
class Model {
 public:
  explicit Model(size_t limit) : counts_(limit) {}

  void send(const Envelope& envelope) {
    unexpected_.push_back({envelope, sent_[envelope.key()]++});
    match();
  }
  void post(const Envelope& pattern) {
    receives_.push_back({pattern, counts_.next_number(pattern)});
    counts_.posted(pattern);
    match();
  }
  void cancel(size_t index) {
    Receive& receive = receives_[index];
    if (std::exchange(receive.cancelling, true)) return;
    counts_.cancelling(receive.pattern);
    if (receive.got) return;
    receive.cancelled = true;
    // As Inbox withdraws their halves.
    for (size_t later = index; later < receives_.size(); ++later) {
      if (receives_[later].pattern == receive.pattern) receives_[later].number.reset();
    }
  }
  void complete(size_t index) {
    const Receive receive = receives_[index];
    if (!receive.got && !receive.cancelled) return;
    counts_.ended(receive.pattern, receive.cancelling, receive.got);
    receives_.erase(receives_.begin() + static_cast<ptrdiff_t>(index));
  }
  [[nodiscard]] size_t pending() const { return receives_.size(); }

  size_t predictions = 0;

 private:
  struct Message {
    Envelope envelope;
    uint64_t number;
  };
  struct Receive {
    Envelope pattern;
    std::optional<uint64_t> number;
    std::optional<Envelope> got;
    bool cancelling = false;
    bool cancelled = false;
  };

  void match() {
    for (Receive& receive : receives_) {
      if (receive.got || receive.cancelled) continue;
      const auto message =
          std::find_if(unexpected_.begin(), unexpected_.end(),
                       [&](const Message& m) { return receive.pattern.covers(m.envelope); });
      if (message == unexpected_.end()) continue;
      receive.got = message->envelope;
      EXPECT_EQ(receive.number.value_or(message->number), message->number);
      predictions += receive.number ? 1 : 0;
      unexpected_.erase(message);
    }
  }

  ReceiveCounts counts_;
  std::map<uint64_t, uint64_t> sent_;
  std::deque<Message> unexpected_;
  std::vector<Receive> receives_;
};

TEST(Matching, ANumberThatIsGivenIsRightAmidWildcardsCancelsAndAFullTable) {
  for (const size_t limit : {3, 100}) {
    std::mt19937 random(limit);
    size_t predictions = 0;
    for (int program = 0; program < 200; ++program) {
      Model model(limit);
      for (int step = 0; step < 200; ++step) {
        const Envelope envelope{static_cast<int>(random() % 2), static_cast<int>(random() % 3)};
        const unsigned choice = random() % 20;
        if (choice < 4) {
          model.send(envelope);
        } else if (choice < 8) {
          model.post(
              {random() % 8 == 0 ? kAny : envelope.peer, random() % 8 == 0 ? kAny : envelope.tag});
        } else if (model.pending() > 0 && choice == 8) {
          model.cancel(random() % model.pending());
        } else if (model.pending() > 0) {
          model.complete(random() % model.pending());
        }
      }
      predictions += model.predictions;
    }
    EXPECT_GT(predictions, 1000U);
  }
}

TEST(Matching, AWildcardPutsInDoubtOnlyWhatItCoversUntilItEnds) {
  ReceiveCounts counts;
  counts.posted({kAny, 5});
  EXPECT_EQ(counts.next_number({1, 5}), std::nullopt);
  EXPECT_EQ(counts.next_number({1, 6}), 0U);
  counts.ended({kAny, 5}, false, Envelope{1, 5});
  EXPECT_EQ(counts.next_number({1, 5}), 1U);
  EXPECT_EQ(counts.next_number({2, 5}), 0U);
}

TEST(Matching, AnEnvelopeOfOrdinaryMessagesPostsLateUntilAMarkerComes) {
  ReceiveCounts counts;
  for (int miss = 0; miss < 2; ++miss) {
    EXPECT_TRUE(counts.next_number({1, 1}));
    counts.note_ordinary({1, 1}, /*had_early_half=*/true);
  }
  EXPECT_FALSE(counts.next_number({1, 1}));
  counts.note_marker({1, 1});
  EXPECT_TRUE(counts.next_number({1, 1}));
}

}  // namespace
}  // namespace dpuo::mpi
