// Usage: random_messages SEED ROUNDS FILE_PREFIX
//
// Runs a point-to-point program that the seed determines, and writes what each receive and probe
// got to FILE_PREFIX.RANK. MPI's rules leave one outcome, so the files must be the same with
// offload and without. Rank 0 prints how many sends qualify for the DPU under min-size=4K.
#include <algorithm>
#include <list>
#include <string>

#include "tests/mpi/random.hpp"
#include "tests/mpi/support.hpp"

namespace dpuo::test {
namespace {

constexpr int kMinCount = 4096 / sizeof(int);
constexpr int kTagsPerSender = 3;

enum class Mode { standard, persistent, synchronous, buffered, ready };

// A tag belongs to one sender, so MPI_ANY_SOURCE with a named tag has one outcome.
struct Message {
  int from;
  int to;
  int tag;
  int count;
  Mode mode;
};

// Room for `count` ints in one of three layouts, filled with noise.
struct Memory {
  Memory(int ints, Random& random) : count(ints) {
    const int layout = random.below(4);
    if (layout >= 2 && ints > 0) {
      const int row = layout == 2 ? 3 : 5000;
      const int lengths[] = {1, ints % row};
      const MPI_Aint places[] = {0, static_cast<MPI_Aint>(ints / row * (row + 2) * sizeof(int))};
      MPI_Type_vector(ints / row, row, row + 2, MPI_INT, &type);
      if (ints % row != 0) {
        const MPI_Datatype types[] = {type, MPI_INT};
        MPI_Datatype whole = MPI_DATATYPE_NULL;
        MPI_Type_create_struct(2, lengths, places, types, &whole);
        MPI_Type_free(&type);
        type = whole;
      }
      MPI_Type_commit(&type);
      count = 1;
    }
    bytes.resize((2 * ints + 8) * sizeof(int));
    const auto noise = static_cast<unsigned>(random.next());
    for (size_t i = 0; i < bytes.size(); ++i)
      bytes[i] = static_cast<char>((noise + i * 2654435761U) >> 13);
  }
  void free_type() {
    if (type != MPI_INT) MPI_Type_free(&type);
  }

  std::vector<char> bytes;
  int count;
  MPI_Datatype type = MPI_INT;
};

class Round {
 public:
  Round(uint64_t seed, MPI_Comm comm, FILE* results)
      : shared_(seed), own_(~seed + rank_in()), comm_(comm), results_(results) {
    all_posted_first_ = shared_.one_in(3);
    const int lone_sender = shared_.one_in(3) ? shared_.below(size_of()) : -1;
    has_one_sender_ = lone_sender >= 0;
    for (int left = 5 + shared_.below(40); left > 0; --left) {
      const int from = has_one_sender_ ? lone_sender : shared_.below(size_of());
      const int to = shared_.below(size_of());
      const int tag = from * kTagsPerSender + shared_.below(kTagsPerSender);
      const int count = draw_count();
      const int mode = shared_.one_in(2) ? 0 : shared_.below(all_posted_first_ ? 5 : 4);
      messages.push_back({from, to, tag, count, static_cast<Mode>(mode)});
      if (to == rank_in(comm_)) expected_.push_back(messages.back());
    }
  }

  void run() {
    // Nothing has been sent yet, so these cancels succeed.
    std::vector<Receive*> decoys;
    while (!expected_.empty() && (all_posted_first_ || !own_.one_in(6))) {
      if (own_.one_in(4)) decoys.push_back(&post(draw_pattern(), own_.one_in(2) ? 20 : 30'000));
      post_next();
    }
    own_.shuffle(decoys);
    for (Receive* decoy : decoys) {
      MPI_Cancel(&decoy->request);
      EXPECT(complete(*decoy));
    }
    MPI_Barrier(comm_);
    for (const Message& message : messages) {
      if (message.from == rank_in(comm_)) send(message);
    }
    while (!expected_.empty()) receive_next();
    complete_all(sends_, own_.below(kCompletionMethods));
    for (MPI_Request& request : persistent_sends_) {
      wait(&request);
      MPI_Request_free(&request);
    }
    for (Receive& receive : receives_) {
      if (receive.request != MPI_REQUEST_NULL) complete(receive);
      const MPI_Status& status = receive.status;
      if (receive.cancelled) continue;
      std::fprintf(results_, "got %d ints from %d with tag %d: %016lx\n", count_in(status),
                   status.MPI_SOURCE, status.MPI_TAG, digest(receive.memory.bytes));
    }
    MPI_Barrier(comm_);
  }

  std::vector<Message> messages;

 private:
  struct Pattern {
    int source;
    int tag;
  };
  struct Receive {
    Memory memory;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status{};
    bool cancelled = false;
  };

  // Empty, small, 208 bytes, around 4 KiB, large, or of several chunks.
  int draw_count() {
    const int range = shared_.below(20);
    if (range < 1) return 0;
    if (range < 5) return 1 + shared_.below(200);
    if (range < 7) return 52;
    if (range < 9) return kMinCount - 1 + shared_.below(3);
    if (range < 12) return 5000 * (1 + shared_.below(6));
    return range < 19 ? kMinCount + shared_.below(20'000) : 50'000 + shared_.below(50'000);
  }

  Pattern draw_pattern() {
    const Message& some = expected_[own_.below(expected_.size())];
    const int how = own_.below(8);
    if (how == 0) return {MPI_ANY_SOURCE, has_one_sender_ ? MPI_ANY_TAG : some.tag};
    if (how == 1) return {some.from, MPI_ANY_TAG};
    return {how == 2 ? MPI_ANY_SOURCE : some.from, some.tag};
  }

  std::vector<Message>::iterator match(const Pattern& pattern) {
    return std::find_if(expected_.begin(), expected_.end(), [&](const Message& message) {
      return (pattern.source == MPI_ANY_SOURCE || pattern.source == message.from) &&
             (pattern.tag == MPI_ANY_TAG || pattern.tag == message.tag);
    });
  }

  // Returns room for the message that the pattern gets.
  int take(const Pattern& pattern) {
    const auto message = match(pattern);
    const int count = message->count;
    expected_.erase(message);
    return own_.one_in(2) ? count : count + own_.below(own_.one_in(2) ? 10 : 10'000);
  }

  Receive& post(const Pattern& pattern, int room) {
    Receive& receive = receives_.emplace_back(Receive{Memory(room, own_)});
    Memory& memory = receive.memory;
    const bool persistent = own_.one_in(4);
    (persistent ? MPI_Recv_init : MPI_Irecv)(memory.bytes.data(), memory.count, memory.type,
                                             pattern.source, pattern.tag, comm_, &receive.request);
    if (persistent) MPI_Start(&receive.request);
    memory.free_type();
    return receive;
  }

  void post_next() {
    const Pattern pattern = draw_pattern();
    post(pattern, take(pattern));
  }

  // Returns whether it was cancelled.
  static bool complete(Receive& receive) {
    MPI_Wait(&receive.request, &receive.status);
    if (receive.request != MPI_REQUEST_NULL) MPI_Request_free(&receive.request);
    int cancelled = 0;
    MPI_Test_cancelled(&receive.status, &cancelled);
    return receive.cancelled = cancelled != 0;
  }

  void probe(const Pattern& pattern, MPI_Message* matched) {
    MPI_Status status;
    if (own_.one_in(2)) {
      matched == nullptr ? MPI_Probe(pattern.source, pattern.tag, comm_, &status)
                         : MPI_Mprobe(pattern.source, pattern.tag, comm_, matched, &status);
    } else {
      for (int found = 0; found == 0;) {
        matched == nullptr
            ? MPI_Iprobe(pattern.source, pattern.tag, comm_, &found, &status)
            : MPI_Improbe(pattern.source, pattern.tag, comm_, &found, matched, &status);
      }
    }
    std::fprintf(results_, "probed %d ints from %d with tag %d\n", count_in(status),
                 status.MPI_SOURCE, status.MPI_TAG);
    EXPECT(count_in(status) == match(pattern)->count);
  }

  void receive_next() {
    const int how = own_.below(6);
    if (how == 0) return post_next();
    const Pattern pattern = draw_pattern();
    if (how == 1) return probe(pattern, nullptr);
    if (how == 2) {
      // Whether this cancel wins is a race, so a second try must draw what the first did.
      const int room = take(pattern);
      const Random before = own_;
      Receive& first = post(pattern, room);
      MPI_Cancel(&first.request);
      if (!complete(first)) return;
      own_ = before;
      post(pattern, room);
      return;
    }
    MPI_Message matched = MPI_MESSAGE_NULL;
    if (how > 3) probe(pattern, &matched);
    Receive& receive = receives_.emplace_back(Receive{Memory(take(pattern), own_)});
    Memory& m = receive.memory;
    if (how == 3)
      MPI_Recv(m.bytes.data(), m.count, m.type, pattern.source, pattern.tag, comm_,
               &receive.status);
    if (how == 4) MPI_Mrecv(m.bytes.data(), m.count, m.type, &matched, &receive.status);
    if (how == 5) MPI_Imrecv(m.bytes.data(), m.count, m.type, &matched, &receive.request);
    m.free_type();
  }

  void send(const Message& message) {
    Memory& m = outgoing_.emplace_back(message.count, own_);
    const auto call = [&](auto function, auto... request) {
      function(m.bytes.data(), m.count, m.type, message.to, message.tag, comm_, request...);
    };
    const auto either = [&](auto blocking, auto non_blocking) {
      if (all_posted_first_ && own_.one_in(2)) return call(blocking);
      call(non_blocking, &sends_.emplace_back());
    };
    if (message.mode == Mode::standard) either(MPI_Send, MPI_Isend);
    if (message.mode == Mode::synchronous) either(MPI_Ssend, MPI_Issend);
    if (message.mode == Mode::buffered) either(MPI_Bsend, MPI_Ibsend);
    if (message.mode == Mode::ready) either(MPI_Rsend, MPI_Irsend);
    if (message.mode == Mode::persistent) {
      call(MPI_Send_init, &persistent_sends_.emplace_back());
      MPI_Startall(1, &persistent_sends_.back());
    }
    m.free_type();
  }

  Random shared_;
  Random own_;
  MPI_Comm comm_;
  FILE* results_;
  bool all_posted_first_;
  bool has_one_sender_;
  std::vector<Message> expected_;  // by this rank, and not yet matched
  std::list<Receive> receives_;
  std::list<Memory> outgoing_;
  std::vector<MPI_Request> sends_;
  std::vector<MPI_Request> persistent_sends_;
};

// By rank, a hash of its host's name. Under Slurm's PMI-2, MPICH 5.0's own split by node differs.
Ints nodes_of(MPI_Comm comm) {
  std::string name(MPI_MAX_PROCESSOR_NAME, '\0');
  int length = 0;
  MPI_Get_processor_name(name.data(), &length);
  const int node = static_cast<int>(std::hash<std::string>{}(name.substr(0, length)));
  Ints nodes(size_of(comm));
  MPI_Allgather(&node, 1, MPI_INT, nodes.data(), 1, MPI_INT, comm);
  return nodes;
}

}  // namespace
}  // namespace dpuo::test

int main(int argc, char** argv) {
  using namespace dpuo::test;
  MPI_Init(&argc, &argv);
  EXPECT(argc == 4);
  FILE* results = std::fopen((argv[3] + ("." + std::to_string(rank_in()))).c_str(), "w");
  EXPECT(results != nullptr);
  std::vector<char> for_buffered_sends(64 << 20);
  MPI_Buffer_attach(for_buffered_sends.data(), static_cast<int>(for_buffered_sends.size()));
  MPI_Comm comms[] = {MPI_COMM_WORLD, MPI_COMM_NULL};
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank_in(), &comms[1]);
  const Ints nodes[] = {nodes_of(comms[0]), nodes_of(comms[1])};
  Random seeds(std::strtoull(argv[1], nullptr, 10));
  long qualifying = 0;
  for (long index = 0; index < std::strtol(argv[2], nullptr, 10); ++index) {
    Round round(seeds.next(), comms[index % 2], results);
    round.run();
    const Ints& node = nodes[index % 2];
    qualifying +=
        std::count_if(round.messages.begin(), round.messages.end(), [&](const Message& m) {
          return m.count >= kMinCount && node[m.from] != node[m.to] &&
                 (m.mode == Mode::standard || m.mode == Mode::persistent);
        });
  }
  EXPECT(std::fclose(results) == 0);
  if (rank_in() == 0) std::printf("%ld sends qualify on %d ranks\n", qualifying, size_of());
  MPI_Comm_free(&comms[1]);
  MPI_Finalize();
}
