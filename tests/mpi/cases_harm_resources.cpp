// Legal programs that our copies, our limits or a scan of all requests would harm. Each is for two
// ranks on two nodes. `dpu-offload-bench pending` times the scans.
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "tests/mpi/support.hpp"

namespace dpuo::test {
namespace {

constexpr long kMiB = 1 << 20;
constexpr int kLeast = (64 << 10) / sizeof(int);  // that is offloaded

// A line of /proc/self/status.
long own_bytes(const std::string& name) {
  std::ifstream status("/proc/self/status");
  std::string word;
  long kib = -1;
  while (status >> word && word != name) continue;
  status >> kib;
  EXPECT(kib > 0);
  return kib << 10;
}

bool all_are(const Ints& data, int expected) {
  return std::all_of(data.begin(), data.end(), [&](int one) { return one == expected; });
}

// Rank 0 sends one buffer many times, as `count` of `type`, while rank 1 sits in a barrier.
void expect_bounded_sender(int receive_tag, MPI_Datatype type, int ints_in_type) {
  constexpr int kSends = 32;
  constexpr int kInts = 6 * kMebibyte;
  constexpr long kAllowed = (64 + 24) * kMiB;  // our copies, and the host MPI's own buffers
  std::vector<Ints> buffers(rank_in() == 0 ? 1 : kSends, Ints(kInts, rank_in() == 0 ? 7 : 0));
  std::vector<MPI_Request> requests;
  for (int i = 0; rank_in() == 1 && i < kSends; ++i) {
    MPI_Irecv(buffers[i].data(), kInts, MPI_INT, 0, receive_tag, MPI_COMM_WORLD,
              &requests.emplace_back());
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank_in() == 0) {
    EXPECT((std::ofstream("/proc/self/clear_refs") << "5" << std::flush).good());  // the peak
    const long before = own_bytes("VmHWM:");
    for (int i = 0; i < kSends; ++i) {
      MPI_Isend(buffers[0].data(), kInts / ints_in_type, type, 1, 0, MPI_COMM_WORLD,
                &requests.emplace_back());
    }
    complete_all(requests, 7);
    EXPECT(own_bytes("VmHWM:") - before <= kAllowed);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank_in() == 1) complete_all(requests, 7);
  for (const Ints& buffer : buffers) EXPECT(all_are(buffer, 7));
}

MPI_CASE(many_sends_to_wildcards) {
  expect_bounded_sender(MPI_ANY_TAG, MPI_INT, 1);
}

MPI_CASE(many_sends_behind_a_wildcard) {
  int word = 9 * (1 - rank_in());
  MPI_Request control = MPI_REQUEST_NULL;
  if (rank_in() == 0) {
    MPI_Send(&word, 1, MPI_INT, 1, 9, MPI_COMM_WORLD);
  } else {
    MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &control);
  }
  expect_bounded_sender(0, MPI_INT, 1);
  wait(&control);
  EXPECT(word == 9);
}

MPI_CASE(many_sends_of_a_gapless_struct) {
  const int lengths[] = {5, 11};
  const MPI_Aint places[] = {0, 5 * sizeof(int)};
  const MPI_Datatype members[] = {MPI_INT, MPI_INT};
  MPI_Datatype record = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(2, lengths, places, members, &record);
  MPI_Type_commit(&record);
  expect_bounded_sender(0, record, 16);
  MPI_Type_free(&record);
}

// Leaves what we may add to a rank, and a little for the host MPI.
class TightAddressSpace {
 public:
  explicit TightAddressSpace(long for_host = 0) {
    EXPECT(getrlimit(RLIMIT_AS, &before_) == 0);
    const rlimit tight{static_cast<rlim_t>(own_bytes("VmSize:") + (128 + 16) * kMiB + for_host),
                       before_.rlim_max};
    EXPECT(setrlimit(RLIMIT_AS, &tight) == 0);
  }
  TightAddressSpace(const TightAddressSpace&) = delete;
  TightAddressSpace& operator=(const TightAddressSpace&) = delete;
  ~TightAddressSpace() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};

// A receive may cost what arrives, but never what could.
MPI_CASE(little_into_vast_room) {
  struct Particle {
    double mass;
    int64_t id;
  };
  constexpr size_t kRoom = size_t{1} << 30;
  const int lengths[] = {1, 1};
  const MPI_Aint places[] = {0, sizeof(double)};
  const MPI_Datatype members[] = {MPI_DOUBLE, MPI_INT64_T};
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(2, lengths, places, members, &type);
  MPI_Type_commit(&type);
  void* room = mmap(nullptr, kRoom * sizeof(Particle), PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  EXPECT(room != MAP_FAILED);
  auto* particles = static_cast<Particle*>(room);
  const TightAddressSpace limit;
  for (const int count : {1, kLarge}) {
    if (rank_in() == 0) {
      std::fill_n(particles, count, Particle{0.5, count});
      MPI_Send(particles, count, type, 1, 0, MPI_COMM_WORLD);
    } else {
      MPI_Status status;
      MPI_Recv(particles, kRoom, type, 0, 0, MPI_COMM_WORLD, &status);
      EXPECT(count_in(status, type) == count);
    }
    EXPECT(particles[0].mass == 0.5 && particles[count - 1].id == count);
    EXPECT(particles[count].id == 0);
  }
  munmap(room, kRoom * sizeof(Particle));
  MPI_Type_free(&type);
}

// One message that is larger than the room that is left, in rows of 256 ints of which `used` count.
void transfer_near_limit(int used, int source, const auto& send) {
  constexpr int kRows = 176 * kMebibyte / 256;
  Ints data(size_t{kRows} * 256, 1 - rank_in());
  MPI_Datatype rows = MPI_DATATYPE_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Type_vector(kRows, used, 256, MPI_INT, &rows);
  MPI_Type_commit(&rows);
#if defined(MPICH) && MPICH_NUMVERSION >= 40100000
  // MPICH 4.2 itself receives a strided message into a packed copy.
  const TightAddressSpace limit(used < 256 && rank_in() == 1 ? 176 * kMiB : 0);
#else
  const TightAddressSpace limit;
#endif
  if (rank_in() == 1) MPI_Irecv(data.data(), 1, rows, source, 0, MPI_COMM_WORLD, &request);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank_in() == 0) send(data.data(), 1, rows, 1, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  wait(&request);
  for (auto row = data.begin(); rank_in() == 1 && row != data.end(); row += 256) {
    EXPECT(std::count(row, row + used, 1) == used && std::count(row + used, row + 256, 1) == 0);
  }
  MPI_Type_free(&rows);
}

MPI_CASE(strided_isend_near_limit) {
  transfer_near_limit(250, 0, [](auto... arguments) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(arguments..., &request);
    wait(&request);
  });
}

MPI_CASE(strided_ssend_near_limit) {
  transfer_near_limit(250, 0, MPI_Ssend);
}

MPI_CASE(send_to_wildcard_near_limit) {
  transfer_near_limit(256, MPI_ANY_SOURCE, MPI_Send);
}

// Only one rank is at the limit, and both must still take the same route.
MPI_CASE(collective_after_many_persistent_sends) {
  const Ints constant = message(kLeast, 1);
  std::vector<MPI_Request> sends(rank_in() == 0 ? 66'000 : 0);
  for (MPI_Request& send : sends)
    MPI_Send_init(constant.data(), kLeast, MPI_INT, 1, 0, MPI_COMM_WORLD, &send);

  Ints spread = rank_in() == 0 ? message(kLarge, 2) : Ints(kLarge);
  MPI_Request request = MPI_REQUEST_NULL;
  PERSISTENT(Bcast)(spread.data(), kLarge, MPI_INT, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  MPI_Start(&request);
  wait(&request);
  MPI_Request_free(&request);
  EXPECT(spread == message(kLarge, 2));
  Exchange(MPI_COMM_WORLD, kLarge).run();

  if (rank_in() == 0) {
    MPI_Start(&sends.back());
    wait(&sends.back());
  } else {
    Ints got(kLeast);
    MPI_Recv(got.data(), kLeast, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    EXPECT(got == constant);
  }
  for (MPI_Request& send : sends) MPI_Request_free(&send);
}

// As an active-message runtime keeps them. The first is matched, and the rest are cancelled.
MPI_CASE(allreduces_beside_many_wildcards) {
  constexpr int kReceives = 1000;
  std::vector<Ints> buffers(kReceives, Ints(kLeast));
  std::vector<MPI_Request> receives;
  for (Ints& buffer : buffers) {
    MPI_Irecv(buffer.data(), kLeast, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD,
              &receives.emplace_back());
  }
  for (int turn = 0; turn < kReceives; ++turn) {
    int sum = turn;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    EXPECT(sum == 2 * turn);
  }
  MPI_Send(message(kLeast, 4).data(), kLeast, MPI_INT, 1 - rank_in(), 0, MPI_COMM_WORLD);
  for (int i = 0; i < kReceives; ++i) {
    MPI_Status status;
    int cancelled = 0;
    if (i > 0) MPI_Cancel(&receives[i]);
    MPI_Wait(&receives[i], &status);
    MPI_Test_cancelled(&status, &cancelled);
    EXPECT((cancelled != 0) == (i > 0));
  }
  EXPECT(buffers[0] == message(kLeast, 4));
}

MPI_CASE(small_sends_behind_many_freed) {
  constexpr int kSends = 2000;
  const Ints constant = message(kLeast, 6);
  if (rank_in() == 0) {
    for (int i = 0; i < kSends; ++i) {
      MPI_Request send = MPI_REQUEST_NULL;
      MPI_Isend(constant.data(), kLeast, MPI_INT, 1, 0, MPI_COMM_WORLD, &send);
      MPI_Request_free(&send);
    }
    for (int i = 0; i < kSends; ++i) MPI_Send(&i, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
  } else {
    for (int i = 0; i < 2 * kSends; ++i) {
      const bool small = i < kSends;
      Ints got(small ? 1 : kLeast);
      MPI_Recv(got.data(), static_cast<int>(got.size()), MPI_INT, 0, small ? 1 : 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
      EXPECT(small ? got[0] == i : got == constant);
    }
  }
  MPI_Barrier(MPI_COMM_WORLD);  // `constant` is in use until here
}

// Each message is sent only once the last has been taken, so there is one right index.
MPI_CASE(waitany_over_many_receives) {
  constexpr int kReceives = 500;
  std::vector<Ints> buffers(rank_in() == 1 ? kReceives : 0, Ints(kLeast, -1));
  std::vector<MPI_Request> receives;
  for (Ints& buffer : buffers)
    MPI_Irecv(buffer.data(), kLeast, MPI_INT, 0, 0, MPI_COMM_WORLD, &receives.emplace_back());
  for (int i = 0; i < kReceives; ++i) {
    if (rank_in() == 0) {
      MPI_Send(Ints(kLeast, i).data(), kLeast, MPI_INT, 1, 0, MPI_COMM_WORLD);
      MPI_Recv(nullptr, 0, MPI_INT, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
      MPI_Status status;
      int index = -1;
      MPI_Waitany(kReceives, receives.data(), &index, &status);
      EXPECT(index == i && count_in(status) == kLeast && all_are(buffers[i], i));
      MPI_Send(nullptr, 0, MPI_INT, 0, 1, MPI_COMM_WORLD);
    }
  }
}

// SOAK_COMMUNICATORS communicators, each with ten collectives and a message that the default
// settings offload. After a tenth of them and at the end, each rank prints a line, and waits for a
// file named after it.
MPI_CASE(communicators_come_and_go) {
  const char* wanted = std::getenv("SOAK_COMMUNICATORS");
  const long total = wanted == nullptr ? 10'000 : std::strtol(wanted, nullptr, 10);
  const auto checkpoint = [](const char* name) {
    MPI_Barrier(MPI_COMM_WORLD);
    std::printf("%s: rank %d holds %ld KiB\n", name, rank_in(), own_bytes("VmRSS:") >> 10);
    std::fflush(stdout);
    while (!comes_true([&] { return std::ifstream(name).good(); })) continue;
  };
  const Ints out = message(kLeast, 8);
  for (int i = 0; i < total; ++i) {
    if (i == total / 10) checkpoint("warm");
    MPI_Comm comm = MPI_COMM_NULL;
    if (i % 2 == 0) {
      MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    } else {
      MPI_Comm_split(MPI_COMM_WORLD, 0, -rank_in(), &comm);
    }
    Ints in(kLeast);
    std::vector<Exchange> all;
    all.reserve(10);
    std::vector<MPI_Request> requests(12);
    for (int k = 0; k < 10; ++k) all.emplace_back(comm, kLeast, i + k).post(&requests[k]);
    MPI_Irecv(in.data(), kLeast, MPI_INT, 1 - rank_in(comm), i, comm, &requests[10]);
    MPI_Isend(out.data(), kLeast, MPI_INT, 1 - rank_in(comm), i, comm, &requests[11]);
    if (i % 3 == 0) MPI_Comm_free(&comm);
    complete_all(requests, i % kCompletionMethods);
    for (const Exchange& data : all) EXPECT(data.arrived());
    EXPECT(in == out);
    if (comm != MPI_COMM_NULL) MPI_Comm_free(&comm);
  }
  checkpoint("done");
}

}  // namespace
}  // namespace dpuo::test
