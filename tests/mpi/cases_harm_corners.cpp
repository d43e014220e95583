// Legal programs in the corners of MPI, on two ranks.
#include <numeric>
#include <thread>

#include "tests/mpi/support.hpp"

namespace dpuo::test {
namespace {

// Rank 0 sends one element of `type` from `data`. Rank 1 must get what the host MPI packs.
void send_as_packed(MPI_Datatype type, const Ints& data) {
  MPI_Type_commit(&type);
  int bytes = 0;
  MPI_Type_size(type, &bytes);
  Ints wanted(bytes / sizeof(int));
  Ints got(wanted.size());
  int position = 0;
  MPI_Pack(data.data(), 1, type, wanted.data(), bytes, &position, MPI_COMM_WORLD);
  if (rank_in() == 0) MPI_Send(data.data(), 1, type, 1, 0, MPI_COMM_WORLD);
  if (rank_in() == 1)
    MPI_Recv(got.data(), static_cast<int>(got.size()), MPI_INT, 0, 0, MPI_COMM_WORLD,
             MPI_STATUS_IGNORE);
  EXPECT(rank_in() == 0 || got == wanted);
  MPI_Type_free(&type);
}

}  // namespace

MPI_CASE(neighbors_on_one_side) {
  const int other = 1 - rank_in();
  MPI_Comm chain = MPI_COMM_NULL;
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, rank_in(), &other, MPI_UNWEIGHTED, other, &other,
                                 MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &chain);
  const Ints out = message(kLarge, 1);
  Ints in(kLarge);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ineighbor_alltoall(out.data(), kLarge, MPI_INT, in.data(), kLarge, MPI_INT, chain, &request);
  wait(&request);
  EXPECT(rank_in() == 0 || in == out);
  MPI_Comm_free(&chain);
}

MPI_CASE(array_that_is_not_distributed) {
  const int sizes[] = {4, kLarge};
  const int ways[] = {MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_NONE};
  const int blocks[] = {MPI_DISTRIBUTE_DFLT_DARG, MPI_DISTRIBUTE_DFLT_DARG};
  const int grid[] = {2, 1};
  for (const int order : {MPI_ORDER_C, MPI_ORDER_FORTRAN}) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_create_darray(2, 1, 2, sizes, ways, blocks, grid, order, MPI_INT, &type);
    send_as_packed(type, message(4 * kLarge, order));
  }
}

MPI_CASE(long_list_inside_a_type) {
  Ints places(kMebibyte);
  std::iota(places.rbegin(), places.rend(), 0);
  MPI_Datatype list = MPI_DATATYPE_NULL;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_indexed_block(kMebibyte, 1, places.data(), MPI_INT, &list);
  MPI_Type_create_resized(list, 0, sizeof(int), &type);
  MPI_Type_free(&list);
  send_as_packed(type, message(kMebibyte, 2));
}

#ifndef OPEN_MPI
// The next type is likely to get the same handle. Open MPI calls back with a type half destroyed.
MPI_CASE(type_used_as_it_is_freed) {
  const auto use = [](MPI_Datatype type, int /*key*/, void* /*value*/, void* /*extra*/) {
    int nothing = 0;
    return MPI_Sendrecv_replace(&nothing, 1, type, 1 - rank_in(), 1, 1 - rank_in(), 1,
                                MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  };
  int key = MPI_KEYVAL_INVALID;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, use, &key, nullptr);
  MPI_Type_contiguous(0, MPI_INT, &type);
  MPI_Type_commit(&type);
  MPI_Type_set_attr(type, key, nullptr);
  MPI_Type_free(&type);
  MPI_Type_free_keyval(&key);
  for (int salt = 0; salt < 2; ++salt) {
    MPI_Type_contiguous(kLarge, MPI_INT, &type);
    send_as_packed(type, message(kLarge, salt));
  }
}
#else
// MPICH runs the callback under a lock of its own, and refuses the buffers.
MPI_CASE(threads_and_a_generalized_request) {
  const auto join_a_caller = [](void* /*state*/) {
    std::thread([] {
      int found = 0;
      MPI_Iprobe(0, 9, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }).join();
    return MPI_SUCCESS;
  };
  std::vector<MPI_Request> requests(2);
  MPI_Grequest_start([](void* /*state*/, MPI_Status* /*status*/) { return MPI_SUCCESS; },
                     join_a_caller, [](void* /*state*/, int /*complete*/) { return MPI_SUCCESS; },
                     nullptr, requests.data());
  MPI_Grequest_complete(requests[0]);
  Exchange data(MPI_COMM_WORLD, kLarge);
  data.post(&requests[1]);
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  EXPECT(data.arrived());
}

MPI_CASE(no_share_into_the_input) {
  Ints input(kLarge, 1);
  Ints sums(kLarge);
  const int counts[] = {0, kLarge};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ireduce_scatter(input.data(), (rank_in() == 0 ? input : sums).data(), counts, MPI_INT,
                      MPI_SUM, MPI_COMM_WORLD, &request);
  wait(&request);
  EXPECT(rank_in() == 0 || sums == Ints(kLarge, 2));
}
#endif

}  // namespace dpuo::test
