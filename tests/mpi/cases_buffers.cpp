// Unusual memory and datatypes.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "tests/mpi/support.hpp"

namespace dpuo::test {
namespace {

int* map(size_t bytes, void* at = nullptr) {
  void* memory =
      mmap(at, bytes, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at == nullptr ? 0 : MAP_FIXED), -1, 0);
  EXPECT(memory != MAP_FAILED);
  return static_cast<int*>(memory);
}

}  // namespace

// The same addresses name new pages each time, and the send buffer is read-only.
MPI_CASE(remapped) {
  int* send = nullptr;
  int* recv = nullptr;
  for (int round = 0; round < 5; ++round) {
    const Exchange data(MPI_COMM_WORLD, kLarge, round);
    send = map(data.bytes(), send);
    recv = map(data.bytes(), recv);
    std::memcpy(send, data.send().data(), data.bytes());
    mprotect(send, data.bytes(), PROT_READ);
    MPI_Request request = MPI_REQUEST_NULL;
    data.post(send, recv, &request);
    wait(&request);
    EXPECT(data.arrived(recv));
  }
}

// The blocks of an allgatherv lie in separate mappings.
MPI_CASE(unmapped_gaps) {
  const int size = size_of();
  const size_t bytes = kLarge * sizeof(int);
  int* recv = map(2 * bytes * size);
  const Ints counts(size, kLarge);
  Ints displacements(size);
  for (int i = 0; i < size; ++i) {
    displacements[i] = 2 * i * kLarge;
    munmap(recv + displacements[i] + kLarge, bytes);
  }
  const Ints send(kLarge, rank_in() + 1);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallgatherv(send.data(), kLarge, MPI_INT, recv, counts.data(), displacements.data(), MPI_INT,
                  MPI_COMM_WORLD, &request);
  wait(&request);
  for (int i = 0; i < size; ++i) {
    EXPECT(std::count(recv + displacements[i], recv + displacements[i] + kLarge, i + 1) == kLarge);
    munmap(recv + displacements[i], bytes);
  }
}

// The blocks of an allgatherv lie 64 MiB apart, with inaccessible pages between.
MPI_CASE(sparse) {
  constexpr int kStride = (64 << 20) / sizeof(int);
  const int size = size_of();
  const size_t bytes = sizeof(int) * kStride * size;
  int* recv = map(bytes);
  mprotect(recv, bytes, PROT_NONE);
  const Ints counts(size, kLarge);
  Ints displacements(size);
  for (int i = 0; i < size; ++i) {
    displacements[i] = i * kStride;
    mprotect(recv + displacements[i], kLarge * sizeof(int), PROT_READ | PROT_WRITE);
  }
  const Ints send(kLarge, rank_in() + 1);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallgatherv(send.data(), kLarge, MPI_INT, recv, counts.data(), displacements.data(), MPI_INT,
                  MPI_COMM_WORLD, &request);
  wait(&request);
  for (int i = 0; i < size; ++i) EXPECT(recv[displacements[i] + kLarge - 1] == i + 1);
  munmap(recv, bytes);
}

// A broadcast from and to MPI_BOTTOM, in two pieces whose order in memory differs by rank.
MPI_CASE(bottom) {
  Ints pieces[2] = {Ints(kLarge), Ints(kLarge)};
  Ints& first = pieces[rank_in() % 2];
  Ints& second = pieces[1 - rank_in() % 2];
  if (rank_in() == 0) {
    first.assign(kLarge, 1);
    second.assign(kLarge, 2);
  }
  MPI_Aint addresses[2];
  MPI_Get_address(first.data(), &addresses[0]);
  MPI_Get_address(second.data(), &addresses[1]);
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_hindexed_block(2, kLarge, addresses, MPI_INT, &type);
  MPI_Type_commit(&type);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibcast(MPI_BOTTOM, 1, type, 0, MPI_COMM_WORLD, &request);
  MPI_Type_free(&type);
  wait(&request);
  EXPECT(first == Ints(kLarge, 1) && second == Ints(kLarge, 2));
}

// A predefined type with padding.
MPI_CASE(padded_pairs) {
  struct Pair {
    double number;
    int index;
  };
  std::vector<Pair> pairs(kLarge);
  for (int i = 0; i < kLarge && rank_in() == 0; ++i) pairs[i] = {i * 0.5, i};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibcast(pairs.data(), kLarge, MPI_DOUBLE_INT, 0, MPI_COMM_WORLD, &request);
  wait(&request);
  for (int i = 0; i < kLarge; ++i) EXPECT(pairs[i].number == i * 0.5 && pairs[i].index == i);
}

// A broadcast of 2 GiB and 1 MiB. The root's pages are nearly all the shared zero page.
MPI_CASE(huge) {
  constexpr size_t kCount = ((size_t{2} << 30) + (1 << 20)) / sizeof(int);
  constexpr size_t kStep = 1'000'003;
  int* data = map(kCount * sizeof(int));
  if (rank_in() != 0) madvise(data, kCount * sizeof(int), MADV_HUGEPAGE);
  const auto mark = [](size_t i) { return static_cast<int>(i / kStep) + 1; };
  for (size_t i = (kCount - 1) % kStep; i < kCount && rank_in() == 0; i += kStep) data[i] = mark(i);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibcast(data, kCount, MPI_INT, 0, MPI_COMM_WORLD, &request);
  wait(&request);
  for (size_t i = (kCount - 1) % kStep; i < kCount; i += kStep)
    EXPECT(data[i] == mark(i) && data[i - 1] == 0);
  munmap(data, kCount * sizeof(int));
}

// A broadcast that rank 0 packs from many small elements, and the others unpack into a single
// element of more than 2 GiB.
MPI_CASE(huge_packed) {
  constexpr int kPage = 1024;  // ints
  constexpr int kPages = (2 << 20) / 4 + 1;
  constexpr size_t kBytes = size_t{kPages} * (kPage + 1) * sizeof(int);
  int* data = map(kBytes);
  MPI_Datatype type = MPI_DATATYPE_NULL;
  if (rank_in() == 0) {
    MPI_Datatype page = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(kPage, MPI_INT, &page);
    MPI_Type_create_resized(page, 0, (kPage + 1) * sizeof(int), &type);
    MPI_Type_free(&page);
    for (size_t i = 0; i < kPages; i += 1024) data[i * (kPage + 1)] = static_cast<int>(i) + 1;
  } else {
    MPI_Type_vector(kPages, kPage, kPage + 1, MPI_INT, &type);
  }
  MPI_Type_commit(&type);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibcast(data, rank_in() == 0 ? kPages : 1, type, 0, MPI_COMM_WORLD, &request);
  MPI_Type_free(&type);
  wait(&request);
  for (size_t i = 0; i < kPages; ++i)
    EXPECT(data[i * (kPage + 1)] == (i % 1024 == 0 ? static_cast<int>(i) + 1 : 0));
  munmap(data, kBytes);
}

// Even ranks use the large-count call, where the MPI has it.
MPI_CASE(large_count_calls) {
  const Exchange data(MPI_COMM_WORLD, kLarge);
  Ints recv(data.send().size());
  MPI_Request request = MPI_REQUEST_NULL;
  const Ints counts(size_of(), kLarge);
  Ints offsets(size_of());
  for (int i = 0; i < size_of(); ++i) offsets[i] = i * kLarge;
#if MPI_VERSION >= 4
  const std::vector<MPI_Count> wide_counts(counts.begin(), counts.end());
  const std::vector<MPI_Aint> wide_offsets(offsets.begin(), offsets.end());
  if (rank_in() % 2 == 0) {
    MPI_Ialltoallv_c(data.send().data(), wide_counts.data(), wide_offsets.data(), MPI_INT,
                     recv.data(), wide_counts.data(), wide_offsets.data(), MPI_INT, MPI_COMM_WORLD,
                     &request);
  }
#endif
  if (request == MPI_REQUEST_NULL) {
    MPI_Ialltoallv(data.send().data(), counts.data(), offsets.data(), MPI_INT, recv.data(),
                   counts.data(), offsets.data(), MPI_INT, MPI_COMM_WORLD, &request);
  }
  wait(&request);
  EXPECT(data.arrived(recv.data()));
}

// A rank's own block is large, and the others' are small.
MPI_CASE(one_array) {
  constexpr int kOwn = (128 << 10) / sizeof(int);
  const int size = size_of();
  const int rank = rank_in();
  Ints counts(size, 4);
  counts[rank] = kOwn;
  if (rank < 2) counts[1 - rank] = kOwn;
  Ints array(static_cast<size_t>(2 * size * kOwn), -1);
  Ints from(size);
  Ints to(size);
  for (int peer = 0; peer < size; ++peer) {
    from[peer] = peer * kOwn;
    to[peer] = (size + peer) * kOwn;
    for (int i = 0; i < counts[peer]; ++i) array[from[peer] + i] = value(rank, peer, i);
  }
  MPI_Alltoallv(array.data(), counts.data(), from.data(), MPI_INT, array.data(), counts.data(),
                to.data(), MPI_INT, MPI_COMM_WORLD);
  for (int peer = 0; peer < size; ++peer) {
    for (int i = 0; i < counts[peer]; ++i) EXPECT(array[to[peer] + i] == value(peer, rank, i));
  }
}

}  // namespace dpuo::test
