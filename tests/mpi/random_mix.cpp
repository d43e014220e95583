// Usage: random_mix SEED ROUNDS FILE_PREFIX [THREADS]
//
// Runs a program that the seed determines, and writes all that it got to FILE_PREFIX.RANK. MPI's
// rules leave one outcome, so the files must be the same with offload and without. It mixes
// messages and collectives with whatever else a library may do around them: communicators and types
// that come and go, attribute callbacks, hints, threads, long arrays of requests and blocking
// calls.
#include <algorithm>
#include <deque>
#include <list>
#include <thread>

#include "tests/mpi/blocking_calls.hpp"
#include "tests/mpi/random_collective.hpp"
#include "tests/mpi/random_type.hpp"

namespace dpuo::test {
namespace {

// Open MPI itself, the reference, crashes in a collective's later steps once its communicator is
// freed.
#ifdef OPEN_MPI
constexpr bool kCollectivesOutliveFree = false;
#else
constexpr bool kCollectivesOutliveFree = true;
#endif

// MPICH 4.2 itself truncates a matched receive when one of UCX's fragments ends inside an element.
bool can_receive_matched([[maybe_unused]] const Element& element, [[maybe_unused]] int count) {
#if defined(MPICH) && MPICH_NUMVERSION >= 40100000
  return 8 % element.bytes == 0 || count * element.bytes < 4096;
#else
  return true;
#endif
}

// In a callback, no receive of the program's is pending on `comm`.
void converse(MPI_Comm comm, void* log) {
  BlockingCall("Sendrecv", comm).make();
  Exchange(comm, kLarge).run();
  *static_cast<std::string*>(log) += "callback\n";
}

int converse_on_copy(MPI_Comm comm, int /*key*/, void* /*extra*/, void* log, void* /*copy*/,
                     int* keep) {
  converse(comm, log);
  *keep = 0;
  return MPI_SUCCESS;
}

int converse_on_delete(MPI_Comm comm, int /*key*/, void* log, void* /*extra*/) {
  converse(comm, log);
  return MPI_SUCCESS;
}

// What the program promises of a communicator.
struct Hints {
  bool no_any_tag = false;
  bool no_any_source = false;
  bool exact_length = false;
  bool allow_overtaking = false;
};

constexpr int kWaitall = 6;  // as most programs complete their arrays

// Completes them in one of the eight Wait and Test calls. `statuses` may be null.
void complete_array(std::vector<MPI_Request>& requests, MPI_Status* statuses, int method) {
  const int count = static_cast<int>(requests.size());
  const bool waits = method % 2 == 0;
  Ints indices(count);
  std::vector<MPI_Status> some(count);
  MPI_Status* one = statuses != nullptr ? some.data() : MPI_STATUS_IGNORE;
  MPI_Status* many = statuses != nullptr ? some.data() : MPI_STATUSES_IGNORE;
#if defined(MPICH) && MPICH_NUMVERSION < 40100000
  // MPICH 4.0 itself, the reference, aborts if MPI_Testall ignores a long array with a collective.
  if (method == 7) many = some.data();
#endif
  const auto is_pending = [](MPI_Request request) { return request != MPI_REQUEST_NULL; };
  for (auto next = requests.begin();
       (next = std::find_if(next, requests.end(), is_pending)) != requests.end();) {
    int done = 1;
    if (method < 2) {
      indices[0] = static_cast<int>(next - requests.begin());
      waits ? MPI_Wait(&*next, one) : MPI_Test(&*next, &done, one);
    } else if (method < 4) {
      waits ? MPI_Waitany(count, requests.data(), indices.data(), one)
            : MPI_Testany(count, requests.data(), indices.data(), &done, one);
    } else if (method < 6) {
      (waits ? MPI_Waitsome : MPI_Testsome)(count, requests.data(), &done, indices.data(), many);
    } else {
      waits ? MPI_Waitall(count, requests.data(), many)
            : MPI_Testall(count, requests.data(), &done, many);
      done *= count;
      for (int i = 0; i < done; ++i) indices[i] = i;
    }
    for (int i = 0; i < done; ++i) {
      EXPECT(!is_pending(requests.at(indices[i])));
      if (statuses != nullptr) statuses[indices[i]] = some[i];
    }
  }
}

// The messages and non-blocking collectives of one round, on one communicator.
class Mix {
 public:
  Mix(uint64_t seed, MPI_Comm comm, const Hints& hints, std::string& log)
      : shared_(seed), own_(~seed + rank_in()), comm_(comm), hints_(hints), log_(log) {
    receives_first_ = shared_.one_in(3);
    has_one_sender_ = shared_.one_in(3);
    const int lone_sender = shared_.below(size_of());
    const bool is_long = shared_.one_in(5);
    const int total = is_long ? (70 + shared_.below(100)) * size_of() : 4 + shared_.below(30);
    for (int index = 0; index < total; ++index) {
      const int from = has_one_sender_ ? lone_sender : shared_.below(size_of());
      const int to = shared_.below(size_of());
      // A tag belongs to one sender, so MPI_ANY_SOURCE with a named tag has one outcome.
      const int kind = hints.allow_overtaking ? index : shared_.below(4) / 3;
      const Element& element = elements_.emplace_back(shared_.next());
      const Message message{from, to, kind * size_of() + from, draw_count(element, is_long),
                            &element};
      if (from == rank_in(comm)) to_send_.push_back(message);
      if (to == rank_in(comm)) expected_.push_back(message);
    }
  }

  // Afterwards no rank needs a further call of ours to get its messages.
  void post(int collectives) {
    while (!expected_.empty() && (receives_first_ || !own_.one_in(5))) post_receive(draw_pattern());
    for (int left = collectives; left > 0 || !to_send_.empty();) {
      if (left > 0 && (to_send_.empty() || own_.one_in(4))) {
        collectives_.emplace_back(shared_.next(), comm_).start(&add_request(nullptr));
        --left;
      } else {
        send(to_send_.front());
        to_send_.pop_front();
      }
    }
  }

  void receive_the_rest() {
    while (!expected_.empty()) receive_next();
  }

  // Whether `complete` needs no more of the other ranks than their `post`.
  [[nodiscard]] bool can_complete_early() const { return receives_first_; }

  void complete() {
    own_.shuffle(pending_);
    std::vector<MPI_Request> requests;
    for (const Pending& one : pending_) requests.push_back(one.request);
    std::vector<MPI_Status> statuses(requests.size());
    const bool ignores = own_.one_in(2);
    complete_array(requests, ignores ? nullptr : statuses.data(),
                   own_.one_in(4) ? kWaitall : own_.below(8));
    for (size_t i = 0; !ignores && i < pending_.size(); ++i) {
      if (pending_[i].receive != nullptr) check(statuses[i], pending_[i].receive->message);
    }
    pending_.clear();
  }

  void write_results() {
    for (const Receive& receive : receives_) {
      log_ += std::to_string(receive.message.count) + " of " + receive.buffer.describe() + "\n";
    }
    for (const RandomCollective& call : collectives_) log_ += call.describe() + "\n";
  }

 private:
  struct Message {
    int from;
    int to;
    int tag;
    int count;
    const Element* element;
  };
  struct Pattern {
    int source;
    int tag;
  };
  struct Receive {
    Message message;
    RandomBuffer buffer;
  };
  struct Pending {
    MPI_Request request;
    const Receive* receive;
  };

  // Many are empty, since an empty message must never be taken for a large one's marker. A large
  // count has many divisors, for the derived types.
  int draw_count(const Element& element, bool mostly_small) {
    const int range = shared_.below(mostly_small ? 6 : 10);
    if (range < 3) return 0;
    if (range < 5 || (mostly_small && !shared_.one_in(3))) return 1 + shared_.below(60);
    const int bytes = shared_.one_in(4) ? 4096 : (64 << 10) + shared_.below(128 << 10);
    return (bytes / element.bytes / 120 + 1) * 120;
  }

  Pattern draw_pattern() {
    const Message& some = expected_[own_.below(expected_.size())];
    const bool any_source = own_.one_in(3) && !hints_.no_any_source;
    const bool any_tag = own_.one_in(3) && !hints_.no_any_tag && !hints_.allow_overtaking &&
                         (!any_source || has_one_sender_);
    return {any_source ? MPI_ANY_SOURCE : some.from, any_tag ? MPI_ANY_TAG : some.tag};
  }

  std::vector<Message>::iterator match(const Pattern& pattern) {
    return std::find_if(expected_.begin(), expected_.end(), [&](const Message& message) {
      return (pattern.source == MPI_ANY_SOURCE || pattern.source == message.from) &&
             (pattern.tag == MPI_ANY_TAG || pattern.tag == message.tag);
    });
  }

  static void check(const MPI_Status& status, const Message& message) {
    EXPECT(status.MPI_SOURCE == message.from && status.MPI_TAG == message.tag);
    EXPECT(count_in(status, message.element->type) == message.count);
  }

  MPI_Request& add_request(const Receive* receive) {
    if (own_.one_in(10)) pending_.push_back({MPI_REQUEST_NULL, nullptr});
    return pending_.emplace_back(Pending{MPI_REQUEST_NULL, receive}).request;
  }

  // Makes room for the message that the pattern gets: often enough for a large one instead.
  Receive& take(const Pattern& pattern) {
    const auto found = match(pattern);
    const Message message = *found;
    expected_.erase(found);
    const bool exact = hints_.exact_length || own_.one_in(2);
    const int spare = own_.one_in(2) ? 12 : ((64 << 10) / message.element->bytes / 120 + 1) * 120;
    return receives_.emplace_back(Receive{
        message, RandomBuffer(*message.element, message.count + (exact ? 0 : spare), own_.next())});
  }

  void post_receive(const Pattern& pattern) {
    Receive& receive = take(pattern);
    RandomBuffer& b = receive.buffer;
    MPI_Irecv(b.base(), b.count, b.type, pattern.source, pattern.tag, comm_,
              &add_request(&receive));
    b.free_type();
  }

  void probe(const Pattern& pattern, MPI_Message* matched) {
    MPI_Status status;
    const bool blocks = own_.one_in(2);
    int found = blocks ? 1 : 0;
    if (blocks && matched == nullptr) MPI_Probe(pattern.source, pattern.tag, comm_, &status);
    if (blocks && matched != nullptr)
      MPI_Mprobe(pattern.source, pattern.tag, comm_, matched, &status);
    while (found == 0) {
      matched == nullptr
          ? MPI_Iprobe(pattern.source, pattern.tag, comm_, &found, &status)
          : MPI_Improbe(pattern.source, pattern.tag, comm_, &found, matched, &status);
    }
    check(status, *match(pattern));
  }

  void receive_next() {
    const Pattern pattern = draw_pattern();
    const Message& next = *match(pattern);
    const int how = own_.below(can_receive_matched(*next.element, next.count) ? 6 : 4);
    if (how == 0) return post_receive(pattern);
    if (how <= 2) return probe(pattern, nullptr);  // the next receive may well be for another
    MPI_Message matched = MPI_MESSAGE_NULL;
    if (how > 3) probe(pattern, &matched);
    Receive& receive = take(pattern);
    RandomBuffer& b = receive.buffer;
    MPI_Status status;
    if (how == 3) MPI_Recv(b.base(), b.count, b.type, pattern.source, pattern.tag, comm_, &status);
    if (how == 4) MPI_Mrecv(b.base(), b.count, b.type, &matched, &status);
    if (how == 5) MPI_Imrecv(b.base(), b.count, b.type, &matched, &add_request(&receive));
    if (how != 5) check(status, receive.message);
    b.free_type();
  }

  void send(const Message& message) {
    RandomBuffer& b = outgoing_.emplace_back(*message.element, message.count, own_.next());
    const auto call = [&](auto function, auto... request) {
      function(b.base(), b.count, b.type, message.to, message.tag, comm_, request...);
    };
    const int how = own_.below(8);
    if (how < 3 && receives_first_) {
      call(how == 0 ? MPI_Ssend : MPI_Send);
    } else {
      MPI_Request& request = add_request(nullptr);
      call(how == 3 ? MPI_Issend : MPI_Isend, &request);
      if (how == 4) MPI_Request_free(&request);
    }
    b.free_type();
  }

  Random shared_;
  Random own_;
  MPI_Comm comm_;
  Hints hints_;
  std::string& log_;
  bool receives_first_;
  bool has_one_sender_;
  std::list<Element> elements_;
  std::deque<Message> to_send_;
  std::vector<Message> expected_;  // and not yet matched
  std::list<Receive> receives_;
  std::list<RandomBuffer> outgoing_;
  std::list<RandomCollective> collectives_;
  std::vector<Pending> pending_;
};

// One thread's rounds. Its communicators all span the world.
class Lane {
 public:
  Lane(uint64_t seed, bool is_alone) : shared_(seed), own_(~seed + rank_in()), is_alone_(is_alone) {
    for (MPI_Comm* comm : {&parent_, &lasting_, &side_}) MPI_Comm_dup(MPI_COMM_WORLD, comm);
    MPI_Comm_create_keyval(converse_on_copy, MPI_COMM_NULL_DELETE_FN, &copy_key_, nullptr);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, converse_on_delete, &delete_key_, nullptr);
    MPI_Comm_set_attr(parent_, copy_key_, &log);
  }
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() {
    for (MPI_Comm* comm : {&parent_, &lasting_, &side_}) MPI_Comm_free(comm);
    MPI_Comm_free_keyval(&copy_key_);
    MPI_Comm_free_keyval(&delete_key_);
  }

  void run_round(int round) {
    log += "round " + std::to_string(round) + "\n";
    Hints hints;
    const bool lasts = shared_.one_in(3);
    MPI_Comm comm = lasts ? lasting_ : make_communicator(hints);
    const bool frees_early = !lasts && shared_.one_in(3);
    // MPICH would call it only with the last request, from within its progress.
    if (!lasts && !frees_early && shared_.one_in(2)) MPI_Comm_set_attr(comm, delete_key_, &log);

    Mix mix(shared_.next(), comm, hints, log);
    mix.post(frees_early && !kCollectivesOutliveFree ? 0 : shared_.below(4));
    // Some ranks need their data while others already sit in the blocking call.
    if (own_.one_in(2)) mix.receive_the_rest();
    if (own_.one_in(2) && mix.can_complete_early()) mix.complete();
    block(comm);
    mix.receive_the_rest();
    if (frees_early) MPI_Comm_free(&comm);
    if (shared_.one_in(2)) block(side_);
    mix.complete();
    MPI_Barrier(side_);  // the freed sends have arrived
    mix.write_results();
    if (!lasts && !frees_early) MPI_Comm_free(&comm);
  }

  std::string log;

 private:
  MPI_Comm make_communicator(Hints& hints) {
    MPI_Comm made = MPI_COMM_NULL;
    MPI_Request request = MPI_REQUEST_NULL;
    const int how = shared_.below(7);
    if (how == 0 || how == 6) MPI_Comm_dup(parent_, &made);
    if (how == 1) MPI_Comm_idup(side_, &made, &request);
    if (how == 2 || how == 3) MPI_Comm_split(parent_, 0, own_.below(100), &made);
    wait(&request);
    if (how < 4) return made;

    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    const auto draw = [&](const char* key) {
      const bool holds = shared_.one_in(3);
      MPI_Info_set(info, key, holds ? "true" : "false");
      return holds;
    };
    hints = {draw("mpi_assert_no_any_tag"), draw("mpi_assert_no_any_source"),
             draw("mpi_assert_exact_length"), draw("mpi_assert_allow_overtaking")};
    how == 6 ? MPI_Comm_set_info(made, info) : MPI_Comm_dup_with_info(parent_, info, &made);
    MPI_Info_free(&info);
    MPI_Barrier(side_);  // Open MPI loses a message that arrives before the hints apply
    return made;
  }

  void block(MPI_Comm comm) {
    if (shared_.one_in(3)) {
      RandomCollective call(shared_.next(), comm);
      call.start(nullptr);
      log += "blocking " + call.describe() + "\n";
      return;
    }
    std::string_view name = kBlockingCalls.at(shared_.below(kBlockingCalls.size()));
    // Open MPI 4 has no threaded windows over TCP, and threads would share the file.
    if (!is_alone_ && (name == "Win_fence" || name == "File_open")) name = "Barrier";
    // A wildcard on `comm` would take the messages of the others.
    const bool is_collective = name == "Barrier" || name == "Allreduce" || name == "Bcast";
    BlockingCall(name, is_collective ? comm : side_).make(shared_.below(size_of()));
  }

  Random shared_;
  Random own_;
  bool is_alone_;
  MPI_Comm parent_ = MPI_COMM_NULL;   // converses whenever it is duplicated
  MPI_Comm lasting_ = MPI_COMM_NULL;  // gathers a history
  MPI_Comm side_ = MPI_COMM_NULL;     // never has a request pending
  int copy_key_ = MPI_KEYVAL_INVALID;
  int delete_key_ = MPI_KEYVAL_INVALID;
};

}  // namespace
}  // namespace dpuo::test

int main(int argc, char** argv) {
  using namespace dpuo::test;
  const long threads = argc == 5 ? std::strtol(argv[4], nullptr, 10) : 1;
  const int level = threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  int provided = 0;
  MPI_Init_thread(&argc, &argv, level, &provided);
  EXPECT((argc == 4 || argc == 5) && threads >= 1 && provided >= level && size_of() >= 2);
  const long rounds = std::strtol(argv[2], nullptr, 10);
  const auto run = [&](Lane& lane) {
    for (int round = 0; round < rounds; ++round) lane.run_round(round);
  };

  Random seeds(std::strtoull(argv[1], nullptr, 10));
  std::deque<Lane> lanes;
  for (long i = 0; i < threads; ++i) lanes.emplace_back(seeds.next(), threads == 1);
  std::vector<std::thread> others;
  for (long i = 1; i < threads; ++i) others.emplace_back(run, std::ref(lanes[i]));
  run(lanes[0]);
  for (std::thread& thread : others) thread.join();

  FILE* results = std::fopen((argv[3] + ("." + std::to_string(rank_in()))).c_str(), "w");
  EXPECT(results != nullptr);
  for (const Lane& lane : lanes) std::fputs(lane.log.c_str(), results);
  EXPECT(std::fclose(results) == 0);
  lanes.clear();
  if (rank_in() == 0) std::printf("%ld rounds on %d ranks\n", rounds * threads, size_of());
  MPI_Finalize();
}
