// The neighbourhood collectives in all their forms, and all-to-alls of many small blocks.
#include <algorithm>
#include <numeric>

#include "tests/mpi/support.hpp"

namespace dpuo::test {
namespace {

struct Graph {
  MPI_Comm comm = MPI_COMM_NULL;
  Ints sources;
  Ints destinations;
};

// A grid of size x 1, which wraps in its first dimension.
Graph make_ring() {
  Graph graph{.sources = Ints(4)};
  const int sizes[] = {size_of(), 1};
  const int wraps[] = {1, 0};
  MPI_Cart_create(MPI_COMM_WORLD, 2, sizes, wraps, 0, &graph.comm);
  MPI_Cart_shift(graph.comm, 0, 1, &graph.sources[0], &graph.sources[1]);
  MPI_Cart_shift(graph.comm, 1, 1, &graph.sources[2], &graph.sources[3]);
  graph.destinations = graph.sources;
  return graph;
}

// Two edges to the next rank, with one to itself between them.
Graph make_directed() {
  const int next = (rank_in() + 1) % size_of();
  const int last = (rank_in() + size_of() - 1) % size_of();
  Graph graph{MPI_COMM_NULL, {rank_in(), last, last}, {next, rank_in(), next}};
  const Ints weights(3, 1);
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 3, graph.sources.data(), weights.data(), 3,
                                 graph.destinations.data(), weights.data(), MPI_INFO_NULL, 0,
                                 &graph.comm);
  return graph;
}

// Every rank with every other, in rank order.
Graph make_complete() {
  Graph graph;
  Ints ends;
  Ints edges;
  for (int rank = 0; rank < size_of(); ++rank) {
    for (int peer = 0; peer < size_of(); ++peer) {
      if (peer != rank) edges.push_back(peer);
    }
    ends.push_back(static_cast<int>(edges.size()));
    if (rank != rank_in()) graph.sources.push_back(rank);
  }
  graph.destinations = graph.sources;
  MPI_Graph_create(MPI_COMM_WORLD, size_of(), ends.data(), edges.data(), 0, &graph.comm);
  return graph;
}

constexpr int kTurns = 4;

enum class Neighborhood { allgather, allgatherv, alltoall, alltoallv, alltoallw };

// One kind, with blocks of about `unit` ints. In the uneven all-to-alls, those from the last rank
// to the first are small.
struct Arguments {
  Arguments(const Graph& of, Neighborhood which, int unit) : graph(of), kind(which) {
    using enum Neighborhood;
    const bool even = kind == allgather || kind == alltoall;
    const auto count_of = [&](int sender, int receiver) {
      if (even) return unit;
      if (kind == allgatherv) return unit + sender;
      return sender == size_of() - 1 && receiver == 0 ? 9 : unit + sender + 2 * receiver;
    };
    pitch = even ? unit : unit + 20;
    for (size_t i = 0; i < graph.sources.size(); ++i) {
      send_counts.push_back(count_of(rank_in(), std::max(graph.destinations[i], 0)));
      recv_counts.push_back(count_of(std::max(graph.sources[i], 0), rank_in()));
      places.push_back(static_cast<int>(i) * pitch);
      bytes.push_back(places.back() * static_cast<MPI_Aint>(sizeof(int)));
    }
    types.assign(places.size(), MPI_INT);
    send.resize(places.size() * pitch);
    recv.resize(send.size());
  }

  // Turn 0 is a blocking call, turn 1 a non-blocking one, and the later ones start a persistent
  // one.
  void run(int turn) {
    using enum Neighborhood;
    std::fill(recv.begin(), recv.end(), -1);
    const auto call = [&](auto blocking, auto non_blocking, auto persistent, auto... args) {
      if (turn == 0) blocking(args..., graph.comm);
      if (turn == 1) non_blocking(args..., graph.comm, &request);
      if (turn == 2) persistent(args..., graph.comm, MPI_INFO_NULL, &request);
    };
#define FORMS(name) MPI_Neighbor_##name, MPI_Ineighbor_##name, PERSISTENT(Neighbor_##name)
    if (kind == allgather)
      call(FORMS(allgather), send.data(), pitch, MPI_INT, recv.data(), pitch, MPI_INT);
    if (kind == alltoall)
      call(FORMS(alltoall), send.data(), pitch, MPI_INT, recv.data(), pitch, MPI_INT);
    if (kind == allgatherv) {
      call(FORMS(allgatherv), send.data(), send_counts[0], MPI_INT, recv.data(), recv_counts.data(),
           places.data(), MPI_INT);
    }
    if (kind == alltoallv) {
      call(FORMS(alltoallv), send.data(), send_counts.data(), places.data(), MPI_INT, recv.data(),
           recv_counts.data(), places.data(), MPI_INT);
    }
    if (kind == alltoallw) {
      call(FORMS(alltoallw), send.data(), send_counts.data(), bytes.data(), types.data(),
           recv.data(), recv_counts.data(), bytes.data(), types.data());
    }
    if (turn >= 2) MPI_Start(&request);
    wait(&request);
    if (turn == kTurns - 1) MPI_Request_free(&request);
  }

  const Graph& graph;
  Neighborhood kind;
  int pitch;
  Ints send_counts;
  Ints recv_counts;
  Ints places;
  std::vector<MPI_Aint> bytes;
  std::vector<MPI_Datatype> types;
  Ints send;
  Ints recv;
  MPI_Request request = MPI_REQUEST_NULL;
};

// MPIs differ in which of a neighbour's blocks goes where. Small blocks, which stay on the host,
// show what this one does.
void run_forms(const Graph& graph, Neighborhood kind) {
  Arguments small(graph, kind, 1);
  Arguments large(graph, kind, kLarge);
  for (size_t i = 0; i < small.send.size(); ++i) small.send[i] = static_cast<int>(i) / small.pitch;
  for (int turn = 0; turn < kTurns; ++turn) {
    for (size_t i = 0; i < large.send.size(); ++i) large.send[i] = value(rank_in(), 0, i, turn);
    small.run(turn);
    large.run(turn);
    Ints wanted(large.recv.size(), -1);
    for (size_t i = 0; i < graph.sources.size(); ++i) {
      const int first = small.recv[small.places[i]] * large.pitch;
      for (int at = 0; at < large.recv_counts[i] && graph.sources[i] != MPI_PROC_NULL; ++at) {
        wanted[large.places[i] + at] = value(graph.sources[i], 0, first + at, turn);
      }
    }
    EXPECT(large.recv == wanted);
  }
}

void run_kinds(Graph graph) {
  using enum Neighborhood;
  for (const Neighborhood kind : {allgather, allgatherv, alltoall, alltoallv, alltoallw})
    run_forms(graph, kind);
  MPI_Comm_free(&graph.comm);
}

}  // namespace

MPI_CASE(neighbors_on_ring) {
  run_kinds(make_ring());
}

MPI_CASE(neighbors_directed) {
  run_kinds(make_directed());
}

MPI_CASE(neighbors_complete) {
  run_kinds(make_complete());
}

// Persistent collectives may be started in any order.
MPI_CASE(starts_in_any_order) {
  Ints data[2] = {Ints(kLarge), Ints(kLarge)};
  MPI_Request requests[2];
  for (int root = 0; root < 2; ++root) {
    PERSISTENT(Bcast)
    (data[root].data(), kLarge, MPI_INT, root, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[root]);
  }
  for (int round = 0; round < 3; ++round) {
    if (rank_in() < 2)
      std::iota(data[rank_in()].begin(), data[rank_in()].end(), round + 10 * rank_in());
    MPI_Start(&requests[rank_in() % 2]);
    MPI_Start(&requests[1 - rank_in() % 2]);
    MPI_Status statuses[2];
    MPI_Waitall(2, requests, statuses);
    EXPECT(data[0].back() == round + kLarge - 1 && data[1].back() == round + 10 + kLarge - 1);
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

// Blocks of 4 KiB, evenly and through the call for uneven ones.
MPI_CASE(many_small_blocks) {
  constexpr int kCount = 1024;
  Exchange even(MPI_COMM_WORLD, kCount);
  even.run();
  const Ints counts(size_of(), kCount);
  Ints places(size_of());
  std::exclusive_scan(counts.begin(), counts.end(), places.begin(), 0);
  Ints recv(even.send().size());
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ialltoallv(even.send().data(), counts.data(), places.data(), MPI_INT, recv.data(),
                 counts.data(), places.data(), MPI_INT, MPI_COMM_WORLD, &request);
  wait(&request);
  EXPECT(even.arrived(recv.data()));
}

}  // namespace dpuo::test
