// Communicators, and calls that must stay on the host.
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "tests/mpi/support.hpp"

namespace dpuo::test {
namespace {

// Between the even and the odd ranks.
MPI_Comm make_inter_communicator() {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm inter = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank_in() % 2, 0, &half);
  MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank_in() % 2, 0, &inter);
  MPI_Comm_free(&half);
  return inter;
}

template <class Number>
std::vector<Number> allreduce(const std::vector<Number>& send, MPI_Datatype type, MPI_Op op) {
  std::vector<Number> recv(send.size());
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(send.data(), recv.data(), static_cast<int>(send.size()), type, op, MPI_COMM_WORLD,
                 &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return recv;
}

}  // namespace

// One exchange on each of 13 communicators of all ranks, freed while it is pending.
MPI_CASE(constructors) {
  const int size = size_of();
  const int rank = rank_in();
  const int next = (rank + 1) % size;
  const int one = 1;
  std::vector<MPI_Comm> comms;
  comms.reserve(13);
  MPI_Group everyone = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &everyone);
  MPI_Request request = MPI_REQUEST_NULL;

  MPI_Comm_dup(MPI_COMM_WORLD, &comms.emplace_back());
  MPI_Comm_dup_with_info(comms[0], MPI_INFO_NULL, &comms.emplace_back());
  MPI_Comm_idup(MPI_COMM_WORLD, &comms.emplace_back(), &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Comm_split(comms[2], 0, -rank, &comms.emplace_back());
  MPI_Comm_create(MPI_COMM_WORLD, everyone, &comms.emplace_back());
  MPI_Comm_create_group(MPI_COMM_WORLD, everyone, 0, &comms.emplace_back());
  MPI_Comm_dup(comms[5], &comms.emplace_back());
  MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &one, 1, &comms.emplace_back());
  MPI_Cart_sub(comms[7], &one, &comms.emplace_back());
  Ints ends(size);
  std::iota(ends.begin(), ends.end(), 1);
  Ints edges(ends);
  edges.back() = 0;
  MPI_Graph_create(MPI_COMM_WORLD, size, ends.data(), edges.data(), 0, &comms.emplace_back());
  MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &rank, &one, &next, &one, MPI_INFO_NULL, 0,
                        &comms.emplace_back());
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, &rank, &one, 1, &rank, &one, MPI_INFO_NULL, 0,
                                 &comms.emplace_back());
  MPI_Comm inter = make_inter_communicator();
  MPI_Intercomm_merge(inter, rank % 2, &comms.emplace_back());
  MPI_Comm_free(&inter);
  MPI_Group_free(&everyone);

  std::vector<Exchange> all;
  std::vector<MPI_Request> requests(comms.size());
  all.reserve(comms.size());
  for (MPI_Comm comm : comms) all.emplace_back(comm, kLarge, static_cast<int>(all.size()));
  for (size_t turn = 0; turn < comms.size(); ++turn) {
    const size_t i = (turn + rank * 5) % comms.size();
    all[i].post(&requests[i]);
  }
  for (MPI_Comm& comm : comms) MPI_Comm_free(&comm);
  complete_all(requests, 7);
  for (const Exchange& data : all) EXPECT(data.arrived());
}

// Communicators that only some ranks have must not change how the others name later ones.
MPI_CASE(partial_children) {
  const int pair[] = {0, 1};
  MPI_Group everyone = MPI_GROUP_NULL;
  MPI_Group some = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &everyone);
  MPI_Group_incl(everyone, 2, pair, &some);
  std::vector<MPI_Comm> comms(5, MPI_COMM_NULL);
  if (rank_in() < 2) MPI_Comm_create_group(MPI_COMM_WORLD, some, 0, &comms[0]);
  MPI_Comm_create(MPI_COMM_WORLD, some, &comms[1]);
  MPI_Comm_split(MPI_COMM_WORLD, rank_in() < 2 ? 0 : MPI_UNDEFINED, 0, &comms[2]);
  MPI_Comm_dup(MPI_COMM_WORLD, &comms[3]);
  MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &comms[4]);
  Exchange(comms[3], kLarge).run();
  Exchange(comms[4], kLarge).run();
  for (MPI_Comm& comm : comms) {
    if (comm != MPI_COMM_NULL) MPI_Comm_free(&comm);
  }
  MPI_Group_free(&some);
  MPI_Group_free(&everyone);
}

// One large call for each reason to stay on the host.
MPI_CASE(not_for_the_dpu) {
  const int size = size_of();
  MPI_Op add = MPI_OP_NULL;
  MPI_Op_create(
      [](void* in, void* sum, int* count, MPI_Datatype* /*type*/) {
        for (int i = 0; i < *count; ++i) static_cast<int*>(sum)[i] += static_cast<int*>(in)[i];
      },
      1, &add);
  EXPECT(allreduce(Ints(kLarge, 1), MPI_INT, add) == Ints(kLarge, size));
  MPI_Op_free(&add);

  using Wide = std::vector<long double>;
  EXPECT(allreduce(Wide(kLarge, 1), MPI_LONG_DOUBLE, MPI_SUM) == Wide(kLarge, size));

  MPI_Comm inter = make_inter_communicator();
  const bool even = rank_in() % 2 == 0;
  const int root = !even ? 0 : rank_in() == 0 ? MPI_ROOT : MPI_PROC_NULL;
  Ints data(kLarge, even ? 5 : 0);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibcast(data.data(), kLarge, MPI_INT, root, inter, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT(data == Ints(kLarge, 5));
  MPI_Comm_free(&inter);

  Exchange(MPI_COMM_SELF, kLarge).run();
}

// The host MPI must be the one to refuse these, with its own error classes.
MPI_CASE(bad_arguments) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const auto class_of = [](int error) {
    int error_class = 0;
    MPI_Error_class(error, &error_class);
    return error_class;
  };
  std::vector<float> send(kLarge);
  std::vector<float> recv(kLarge);
  MPI_Request request = MPI_REQUEST_NULL;
  EXPECT(class_of(MPI_Ibcast(send.data(), kLarge, MPI_FLOAT, size_of(), comm, &request)) ==
         MPI_ERR_ROOT);
  EXPECT(class_of(MPI_Ibcast(send.data(), -1, MPI_FLOAT, 0, comm, &request)) == MPI_ERR_COUNT);
  EXPECT(class_of(MPI_Ibcast(send.data(), kLarge, MPI_DATATYPE_NULL, 0, comm, &request)) ==
         MPI_ERR_TYPE);
  EXPECT(class_of(MPI_Iallreduce(send.data(), recv.data(), kLarge, MPI_FLOAT, MPI_BXOR, comm,
                                 &request)) == MPI_ERR_OP);
  MPI_Comm_free(&comm);
}

// Sums that round are within the textbook bound, and the same on all ranks. Prints their digest.
MPI_CASE(rounding) {
  const int size = size_of();
  const auto term = [](int rank, int i) {
    return std::sin(value(rank, 0, i)) * std::pow(10.0, (i + rank) % 7);
  };
  std::vector<double> send(kLarge);
  for (int i = 0; i < kLarge; ++i) send[i] = term(rank_in(), i);
  usleep(getpid() % 20 * 1000);  // the order of arrival must not matter
  const std::vector<double> sums = allreduce(send, MPI_DOUBLE, MPI_SUM);
  uint64_t digest = 0;
  for (int i = 0; i < kLarge; ++i) {
    long double exact = 0;
    long double magnitude = 0;
    for (int rank = 0; rank < size; ++rank) {
      exact += term(rank, i);
      magnitude += std::fabs(term(rank, i));
    }
    EXPECT(std::fabs(sums[i] - exact) <=
           size * magnitude * std::numeric_limits<double>::epsilon() / 2);
    uint64_t bits = 0;
    std::memcpy(&bits, &sums[i], sizeof bits);
    digest = digest * 1099511628211 + bits;
  }
  std::printf("digest %016lx\n", digest);
}

}  // namespace dpuo::test
