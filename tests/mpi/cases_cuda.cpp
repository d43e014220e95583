// Collectives and messages on the memory of the stand-in CUDA driver, whose path is in
// CUDA_STAND_IN.
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <list>

#include "tests/mpi/support.hpp"

namespace dpuo::test {
namespace {

struct Memory {
  int* address;   // for MPI
  int* contents;  // for us
};

// The driver is loaded after MPI_Init, as the CUDA runtime loads it.
template <class Function>
Function* of_driver(const char* name) {
  const char* path = std::getenv("CUDA_STAND_IN");
  void* driver = path == nullptr ? nullptr : dlopen(path, RTLD_NOW | RTLD_LOCAL);
  EXPECT(driver != nullptr);
  return reinterpret_cast<Function*>(dlsym(driver, name));
}

void copy_to_device(const Memory& memory, const Ints& from) {
  of_driver<void(void*, const void*, size_t)>("stand_in_copy")(memory.address, from.data(),
                                                               from.size() * sizeof(int));
}

Memory on_device(size_t count, int fill) {
  auto* allocate = of_driver<void*(size_t, void**)>("stand_in_allocate");
  void* contents = nullptr;
  void* address = allocate(count * sizeof(int), &contents);
  std::fill_n(static_cast<int*>(contents), count, fill);
  return {static_cast<int*>(address), static_cast<int*>(contents)};
}

// The last rank sends from host memory.
void allgather(int count, bool blocking) {
  const int size = size_of();
  const Ints on_host(count, rank_in() + 1);
  const int* send =
      rank_in() == size - 1 ? on_host.data() : on_device(count, rank_in() + 1).address;
  const Memory recv = on_device(static_cast<size_t>(count) * size, 0);
  MPI_Request request = MPI_REQUEST_NULL;
  if (blocking) {
    MPI_Allgather(send, count, MPI_INT, recv.address, count, MPI_INT, MPI_COMM_WORLD);
  } else {
    MPI_Iallgather(send, count, MPI_INT, recv.address, count, MPI_INT, MPI_COMM_WORLD, &request);
  }
  wait(&request);
  for (int i = 0; i < count * size; ++i) EXPECT(recv.contents[i] == i / count + 1);
}

}  // namespace

MPI_CASE(device_allgather) {
  Exchange(MPI_COMM_WORLD, 16).run();  // before the driver is there
  for (const int count : {16, kLarge}) {
    allgather(count, false);
    allgather(count, true);
  }
}

// Rank 0 sends to each other rank, on its node or not, in several ways.
MPI_CASE(device_messages) {
  for (const int count : {16, 52, kLarge}) {
    MPI_Datatype strided = MPI_DATATYPE_NULL;
    MPI_Type_vector(count, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    const Memory data = on_device(count, rank_in() == 0 ? 7 : 0);
    const Memory spread = on_device(2 * count, 0);
    const Memory probed = on_device(count, 0);
    MPI_Request request = MPI_REQUEST_NULL;
    for (int peer = 1; peer < size_of() && rank_in() == 0; ++peer) {
      MPI_Send(data.address, count, MPI_INT, peer, 0, MPI_COMM_WORLD);
      MPI_Isend(data.address, count, MPI_INT, peer, 1, MPI_COMM_WORLD, &request);
      wait(&request);
      MPI_Send_init(data.address, count, MPI_INT, peer, 2, MPI_COMM_WORLD, &request);
      MPI_Start(&request);
      wait(&request);
      MPI_Request_free(&request);
    }
    if (rank_in() != 0) {
      MPI_Irecv(data.address, count, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
      wait(&request);
      MPI_Recv(spread.address, 1, strided, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      MPI_Message matched = MPI_MESSAGE_NULL;
      MPI_Mprobe(0, 2, MPI_COMM_WORLD, &matched, MPI_STATUS_IGNORE);
      MPI_Mrecv(probed.address, count, MPI_INT, &matched, MPI_STATUS_IGNORE);
      for (int i = 0; i < count; ++i) {
        EXPECT(data.contents[i] == 7 && probed.contents[i] == 7);
        EXPECT(spread.contents[2 * i] == 7 && spread.contents[2 * i + 1] == 0);
      }
    }
    MPI_Type_free(&strided);
  }
}

// Three buffers of each size, since every third is of a kind that the driver cannot make
// synchronous.
MPI_CASE(device_after_copies) {
  std::list<Ints> sources;
  for (const int count : {16, 16, 16, kLarge, kLarge, kLarge}) {
    const Memory data = on_device(count, 0);
    MPI_Request again = MPI_REQUEST_NULL;
    if (rank_in() == 0)
      MPI_Send_init(data.address, count, MPI_INT, size_of() - 1, 0, MPI_COMM_WORLD, &again);
    for (int round = 1; round <= 6; ++round) {
      if (rank_in() == 0) copy_to_device(data, sources.emplace_back(count, round));
      if (round % 3 == 0) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Ibcast(data.address, count, MPI_INT, 0, MPI_COMM_WORLD, &request);
        wait(&request);
      } else if (rank_in() == size_of() - 1) {
        MPI_Recv(data.address, count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      } else if (rank_in() == 0 && round % 3 == 1) {
        MPI_Send(data.address, count, MPI_INT, size_of() - 1, 0, MPI_COMM_WORLD);
      } else if (rank_in() == 0) {
        MPI_Start(&again);
        wait(&again);
      }
      if (rank_in() == size_of() - 1)
        EXPECT(std::count(data.contents, data.contents + count, round) == count);
    }
    if (rank_in() == 0) MPI_Request_free(&again);
  }
}

// One datatype over two allocations. The stand-in's kinds of memory take turns, so each comes first
// once.
MPI_CASE(device_spread_after_copies) {
  std::list<Ints> sources;
  for (const int count : {16, 16, 16, kLarge, kLarge, kLarge}) {
    std::array parts{on_device(count, 0), on_device(count, 0)};
    std::ranges::sort(parts, {}, &Memory::address);
    const std::array<MPI_Aint, 2> at{0,
                                     (parts[1].address - parts[0].address) * MPI_Aint{sizeof(int)}};
    MPI_Datatype both = MPI_DATATYPE_NULL;
    MPI_Type_create_hindexed_block(2, count, at.data(), MPI_INT, &both);
    MPI_Type_commit(&both);
    for (int round = 1; round <= 3; ++round) {
      Ints got(size_t{2} * count);
      MPI_Request request = MPI_REQUEST_NULL;
      if (rank_in() == 0) {
        for (const Memory& part : parts) copy_to_device(part, sources.emplace_back(count, round));
        MPI_Ibcast(parts[0].address, 1, both, 0, MPI_COMM_WORLD, &request);
      } else {
        MPI_Ibcast(got.data(), 2 * count, MPI_INT, 0, MPI_COMM_WORLD, &request);
      }
      wait(&request);
      if (rank_in() != 0) EXPECT(got == Ints(got.size(), round));
    }
    MPI_Type_free(&both);
  }
}

// Into every other int. A kernel writes the ints between meanwhile, and they must stay.
MPI_CASE(device_strided) {
  const Memory data = on_device(2 * kLarge, rank_in() == 0 ? 9 : 0);
  MPI_Datatype strided = MPI_DATATYPE_NULL;
  MPI_Type_vector(kLarge, 1, 2, MPI_INT, &strided);
  MPI_Type_commit(&strided);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibcast(data.address, 1, strided, 0, MPI_COMM_WORLD, &request);
  MPI_Type_free(&strided);
  for (int i = 0; i < kLarge; ++i) data.contents[2 * i + 1] = 4;
  wait(&request);
  for (int i = 0; i < 2 * kLarge; ++i) EXPECT(data.contents[i] == (i % 2 == 0 ? 9 : 4));
}

MPI_CASE(device_in_place) {
  const Memory sums = on_device(kLarge, 3);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, sums.address, kLarge, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
  wait(&request);
  EXPECT(std::count(sums.contents, sums.contents + kLarge, 3 * size_of()) == kLarge);
}

// Pairs with rank 0 are large and the others small.
MPI_CASE(device_alltoallv) {
  const int size = size_of();
  Ints counts(size);
  Ints offsets(size);
  for (int peer = 0; peer < size; ++peer) {
    counts[peer] = (peer == 0) != (rank_in() == 0) ? kLarge : 10;
    offsets[peer] = (size - 1 - peer) * kLarge;
  }
  const Memory send = on_device(static_cast<size_t>(size) * kLarge, rank_in() + 1);
  const Memory recv = on_device(static_cast<size_t>(size) * kLarge, -1);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ialltoallv(send.address, counts.data(), offsets.data(), MPI_INT, recv.address, counts.data(),
                 offsets.data(), MPI_INT, MPI_COMM_WORLD, &request);
  wait(&request);
  for (int peer = 0; peer < size; ++peer) {
    for (int i = 0; i < kLarge; ++i)
      EXPECT(recv.contents[offsets[peer] + i] == (i < counts[peer] ? peer + 1 : -1));
  }
}

}  // namespace dpuo::test
