// Legal programs that a hidden collective, a marker, a lock or a stand-in request would harm.
// Each is for two ranks on two nodes.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <list>
#include <numeric>
#include <thread>

#include "tests/mpi/support.hpp"

namespace dpuo::test {
namespace {

int peer() {
  return 1 - rank_in();
}

MPI_Comm world_with_hints(std::initializer_list<const char*> hints) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Info_create(&info);
  for (const char* hint : hints) MPI_Info_set(info, hint, "true");
  MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
  MPI_Info_free(&info);
  MPI_Barrier(MPI_COMM_WORLD);  // Open MPI loses a message that arrives before the hints apply
  return comm;
}

// No post may wait for the other rank, however long its communicator's history.
MPI_CASE(communicators_in_opposite_order) {
  std::array<MPI_Comm, 2> comms{};
  for (MPI_Comm& comm : comms) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  for (int salt = 0; salt < 20; ++salt) {
    for (MPI_Comm comm : comms) Exchange(comm, kLarge, salt).run();
  }
  for (const int burst : {12, 40}) {
    std::list<Exchange> exchanges;
    std::vector<MPI_Request> requests;
    for (MPI_Comm comm : {comms.at(rank_in()), comms.at(peer())}) {
      for (int salt = 0; salt < burst; ++salt)
        exchanges.emplace_back(comm, kLarge, salt).post(&requests.emplace_back());
    }
    complete_all(requests, 7);
    for (const Exchange& exchange : exchanges) EXPECT(exchange.arrived());
  }
  for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
}

// Rank 1 begins only once rank 0's posts have returned. In a ring of two, both neighbours are one.
MPI_CASE(neighbors_behind_idup) {
  const int size = size_of();
  const int periodic = 1;
  MPI_Comm ring = MPI_COMM_NULL;
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &periodic, 0, &ring);
  const Ints out(size_t{2} * kLarge, 10 + rank_in());
  Ints in(out.size());
  std::vector<MPI_Request> requests(2);
  int done = 0;

  if (rank_in() == 1) MPI_Recv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Comm_idup(MPI_COMM_WORLD, &copy, requests.data());
  MPI_Test(requests.data(), &done, MPI_STATUS_IGNORE);
  MPI_Ineighbor_alltoall(out.data(), kLarge, MPI_INT, in.data(), kLarge, MPI_INT, ring,
                         &requests[1]);
  if (rank_in() == 0) MPI_Send(nullptr, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  complete_all(requests, 7);
  EXPECT(in == Ints(in.size(), 10 + peer()));
  MPI_Comm_free(&copy);
  MPI_Comm_free(&ring);
}

// An MPI may copy these by value, which drops six of each sixteen bytes.
MPI_CASE(long_doubles_in_gapless_types) {
  constexpr int kCount = 12'288;
  constexpr MPI_Aint kSize = sizeof(long double);
  std::vector<MPI_Datatype> types;
  const auto resized = [](MPI_Datatype& type, MPI_Aint extent) {
    MPI_Datatype inner = type;
    MPI_Type_create_resized(inner, 0, extent, &type);
    MPI_Type_free(&inner);
  };
  MPI_Datatype wide = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_LONG_DOUBLE, 0, 3 * kSize, &wide);
  MPI_Type_vector(kCount / 3, 3, 3, MPI_LONG_DOUBLE, &types.emplace_back());
  MPI_Type_vector(1, kCount, 3 * kCount, MPI_LONG_DOUBLE, &types.emplace_back());
  MPI_Type_create_resized(wide, 0, kSize, &types.emplace_back());
  MPI_Type_create_hvector(kCount, 1, kSize, wide, &types.emplace_back());
  resized(types.back(), kCount * kSize);
  for (const int columns : {1, kCount / 3}) {
    const int whole[] = {7, columns};
    const int part[] = {3, columns};
    const int corner[] = {0, 0};
    MPI_Type_create_subarray(2, whole, part, corner, MPI_ORDER_C, MPI_LONG_DOUBLE,
                             &types.emplace_back());
    resized(types.back(), 3 * kSize * columns);
  }
  MPI_Type_free(&wide);

  std::vector<long double> sent(kCount);
  std::iota(sent.begin(), sent.end(), 1.0L / 3);
  int tag = 0;
  for (MPI_Datatype& type : types) {
    int bytes = 0;
    MPI_Type_commit(&type);
    MPI_Type_size(type, &bytes);
    if (rank_in() == 0) {
      MPI_Send(sent.data(), kCount, MPI_LONG_DOUBLE, 1, ++tag, MPI_COMM_WORLD);
    } else {
      std::vector<long double> got(kCount, -1);
      MPI_Status status;
      MPI_Recv(got.data(), static_cast<int>(kCount * kSize / bytes), type, 0, ++tag, MPI_COMM_WORLD,
               &status);
      EXPECT(count_in(status, MPI_LONG_DOUBLE) == kCount);
      EXPECT(got == sent);
    }
    MPI_Type_free(&type);
  }
}

int drain_last_message(MPI_Comm comm, int /*key*/, void* drained, void* /*extra*/) {
  if (comm == MPI_COMM_WORLD || rank_in() == 0) return MPI_SUCCESS;
  Ints got(kLarge);
  MPI_Status status;
  MPI_Recv(got.data(), kLarge, MPI_INT, 0, 0, comm, &status);
  EXPECT(count_in(status) == kLarge && got == message(kLarge, 5));
  ++*static_cast<int*>(drained);
  return MPI_SUCCESS;
}

// The order in which attributes are deleted depends on their keys' numbers, so it tries many.
MPI_CASE(receive_in_delete_callback) {
  constexpr int kKeys = 48;
  const Ints last = message(kLarge, 5);
  Ints keys(kKeys);
  int drained = 0;
  for (int& key : keys) {
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, drain_last_message, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, &drained);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_delete_attr(MPI_COMM_WORLD, key);
    if (rank_in() == 0) MPI_Send(last.data(), kLarge, MPI_INT, 1, 0, comm);
    MPI_Comm_free(&comm);
  }
  EXPECT(drained == rank_in() * kKeys);
  for (int& key : keys) MPI_Comm_free_keyval(&key);
}

// Every size that a marker could have. A probe is no receive.
MPI_CASE(probed_sends_stay_synchronous) {
  constexpr int kSizes = 129;
  const Ints sent = message(kSizes, 1);
  std::vector<MPI_Request> sends(rank_in() == 0 ? kSizes : 0);
  for (int count = 0; count < kSizes; ++count) {
    MPI_Status status;
    if (rank_in() == 0) {
      MPI_Issend(sent.data(), count, MPI_INT, 1, count, MPI_COMM_WORLD, &sends[count]);
    } else {
      MPI_Probe(0, count, MPI_COMM_WORLD, &status);
      EXPECT(count_in(status) == count);
    }
  }
  for (int turn = 0; turn < 20; ++turn) MPI_Barrier(MPI_COMM_WORLD);
  for (MPI_Request& send : sends) {
    int done = 0;
    MPI_Test(&send, &done, MPI_STATUS_IGNORE);
    EXPECT(done == 0);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  for (int count = 0; rank_in() == 1 && count < kSizes; ++count) {
    Ints got(count);
    MPI_Recv(got.data(), count, MPI_INT, 0, count, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    EXPECT(got == message(count, 1));
  }
  complete_all(sends, 0);
}

// Each message must arrive once and whole, in any order. Open MPI does overtake over two links.
MPI_CASE(messages_that_overtake) {
  constexpr int kMessages = 60;
  MPI_Comm comm = world_with_hints({"mpi_assert_allow_overtaking"});
  for (int round = 0; round < 8; ++round) {
    const auto has_filler = [&](int i) { return i < kMessages / 2 && i % (round + 2) != 0; };
    std::vector<Ints> blocks(kMessages);
    std::vector<MPI_Request> requests;
    for (int i = 0; i < kMessages; ++i) blocks[i].assign(kLarge / 2, rank_in() == 0 ? i : -1);
    for (int i = 0; rank_in() == 1 && i < kMessages; ++i)
      MPI_Irecv(blocks[i].data(), kLarge / 2, MPI_INT, 0, 0, comm, &requests.emplace_back());
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank_in() == 1) usleep(50'000);  // both links fill up meanwhile
    for (int i = 0; rank_in() == 0 && i < kMessages; ++i) {
      MPI_Isend(blocks[i].data(), kLarge / 2, MPI_INT, 1, 0, comm, &requests.emplace_back());
      // Other traffic shifts which message takes which link.
      if (has_filler(i)) MPI_Send(nullptr, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    }
    complete_all(requests, 7);
    for (int i = 0; rank_in() == 1 && i < kMessages; ++i) {
      if (has_filler(i)) MPI_Recv(nullptr, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    std::sort(blocks.begin(), blocks.end());
    for (int i = 0; i < kMessages; ++i) EXPECT(blocks[i] == Ints(kLarge / 2, i));
  }
  MPI_Comm_free(&comm);
}

// The program keeps these promises, so nobody may break them on its behalf.
MPI_CASE(probes_under_hints) {
  MPI_Comm comm = world_with_hints(
      {"mpi_assert_no_any_tag", "mpi_assert_no_any_source", "mpi_assert_exact_length"});
  const Ints counts{kLarge, 0, 52, kLarge, 0, kMebibyte};
  std::list<Ints> outgoing;
  std::vector<MPI_Request> sends;
  int tag = 0;
  for (const int count : counts) {
    MPI_Isend(outgoing.emplace_back(message(count, tag)).data(), count, MPI_INT, peer(), tag, comm,
              &sends.emplace_back());
    ++tag;
  }
  while (tag-- > 0) {
    MPI_Status status;
    MPI_Probe(peer(), tag, comm, &status);
    EXPECT(count_in(status) == counts[tag]);
    Ints got(counts[tag]);
    MPI_Recv(got.data(), counts[tag], MPI_INT, peer(), tag, comm, MPI_STATUS_IGNORE);
    EXPECT(got == message(counts[tag], tag));
  }
  complete_all(sends, 7);
  MPI_Comm_free(&comm);
}

// Each thread's blocking calls meet the requests that the others have freed.
MPI_CASE(threads_sendrecv_beside_freed_sends) {
  const Ints constant = message(kMebibyte / 2, 3);
  const auto converse = [&](MPI_Comm comm) {
    Ints got(constant.size());
    for (int turn = 0; turn < 100; ++turn) {
      MPI_Request send = MPI_REQUEST_NULL;
      int answer = -1;
      MPI_Isend(constant.data(), kMebibyte / 2, MPI_INT, peer(), 0, comm, &send);
      MPI_Request_free(&send);
      MPI_Sendrecv(&turn, 1, MPI_INT, peer(), 1, &answer, 1, MPI_INT, peer(), 1, comm,
                   MPI_STATUS_IGNORE);
      got.back() = -1;
      MPI_Recv(got.data(), kMebibyte / 2, MPI_INT, peer(), 0, comm, MPI_STATUS_IGNORE);
      EXPECT(answer == turn && got == constant);
    }
  };
  std::array<MPI_Comm, 3> comms{};
  std::vector<std::thread> threads;
  threads.reserve(comms.size());
  for (MPI_Comm& comm : comms) MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  for (MPI_Comm comm : comms) threads.emplace_back(converse, comm);
  for (std::thread& thread : threads) thread.join();
  MPI_Barrier(MPI_COMM_WORLD);
  for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
}

// MPICH takes arrays in batches of 64.
MPI_CASE(one_large_send_in_a_long_array) {
  const Ints large = message(kMebibyte, 2);
  for (const int length : {65, 64, 129, 300}) {
    for (int method = 0; method <= kCompletionMethods; ++method) {
      const Ints words = message(length, method);
      const int place = method % 2 == 0 ? length - 1 : 0;
      std::vector<MPI_Request> sends;
      for (int i = 0; i < length; ++i) {
        const int count = i == place ? kMebibyte : 1;
        const int* data = i == place ? large.data() : &words[i];
        if (rank_in() == 0) {
          MPI_Isend(data, count, MPI_INT, 1, 0, MPI_COMM_WORLD, &sends.emplace_back());
          continue;
        }
        Ints got(count);
        MPI_Recv(got.data(), count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        EXPECT(std::equal(got.begin(), got.end(), data));
      }
      if (method < kCompletionMethods) {
        complete_all(sends, method);
      } else {
        MPI_Waitall(static_cast<int>(sends.size()), sends.data(), MPI_STATUSES_IGNORE);
      }
    }
  }
}

}  // namespace
}  // namespace dpuo::test
