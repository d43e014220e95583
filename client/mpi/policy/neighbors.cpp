#include "client/mpi/policy/neighbors.hpp"

#include <map>
#include <mutex>
#include <set>

namespace dpuo::mpi {
namespace {

// Returns the number of the block that arrives as the first of four.
int first_to_arrive(MPI_Comm loops, Kind kind, bool blocks) {
  const char send[] = {0, 1, 2, 3};
  char recv[4] = {};
  const int counts[] = {1, 1, 1, 1};
  const int places[] = {0, 1, 2, 3};
  const MPI_Aint offsets[] = {0, 1, 2, 3};
  const MPI_Datatype types[] = {MPI_BYTE, MPI_BYTE, MPI_BYTE, MPI_BYTE};
  const auto call = [&](auto blocking, auto non_blocking, auto... args) {
    MPI_Request request = MPI_REQUEST_NULL;
    check(blocks ? blocking(args..., loops) : non_blocking(args..., loops, &request),
          "a neighbourhood collective");
    check(host.Wait(&request, MPI_STATUS_IGNORE), "MPI_Wait");
  };
  if (kind == Kind::neighbor_alltoall) {
    call(host.Neighbor_alltoall, host.Ineighbor_alltoall, send, 1, MPI_BYTE, recv, 1, MPI_BYTE);
  } else if (kind == Kind::neighbor_alltoallv) {
    call(host.Neighbor_alltoallv, host.Ineighbor_alltoallv, send, counts, places, MPI_BYTE, recv,
         counts, places, MPI_BYTE);
  } else {
    call(host.Neighbor_alltoallw, host.Ineighbor_alltoallw, send, counts, offsets, types, recv,
         counts, offsets, types);
  }
  return recv[0];
}

MPI_Comm make_four_loops(MPI_Comm self, bool on_grid) {
  const int ones[] = {1, 1};
  const int edges[] = {0, 0, 0, 0};
  const int count = 4;
  MPI_Comm loops = MPI_COMM_NULL;
  check(on_grid ? host.Cart_create(self, 2, ones, ones, 0, &loops)
                : host.Graph_create(self, 1, &count, edges, 0, &loops),
        "making a topology");
  return loops;
}

}  // namespace

EdgeOrder edge_order_of_host(MPI_Comm self, Kind kind, Form form, bool on_grid) {
  static std::mutex mutex;
  static auto& known = *new std::map<std::tuple<Kind, bool, bool>, EdgeOrder>;
  const bool blocks = form == Form::blocking;
  const std::lock_guard lock(mutex);
  const auto found = known.find({kind, blocks, on_grid});
  if (found != known.end()) return found->second;
  MPI_Comm loops = make_four_loops(self, on_grid);
  const int first = first_to_arrive(loops, kind, blocks);
  PMPI_Comm_free(&loops);
  EdgeOrder order = EdgeOrder::as_listed;
  if (first != 0) order = first == 1 ? EdgeOrder::crossed : EdgeOrder::reversed;
  return known[{kind, blocks, on_grid}] = order;
}

Neighbors::Neighbors(MPI_Comm comm) {
  int topology = MPI_UNDEFINED;
  check(PMPI_Topo_test(comm, &topology), "MPI_Topo_test");
  exist = topology != MPI_UNDEFINED;
  on_grid = topology == MPI_CART;
  if (on_grid) {
    int dimensions = 0;
    check(PMPI_Cartdim_get(comm, &dimensions), "MPI_Cartdim_get");
    for (int dimension = 0; dimension < dimensions; ++dimension) {
      int below = MPI_PROC_NULL;
      int above = MPI_PROC_NULL;
      check(PMPI_Cart_shift(comm, dimension, 1, &below, &above), "MPI_Cart_shift");
      sources.insert(sources.end(), {below, above});
    }
    destinations = sources;
  } else if (topology == MPI_GRAPH) {
    int count = 0;
    check(PMPI_Graph_neighbors_count(comm, rank_in(comm), &count), "MPI_Graph_neighbors_count");
    sources.resize(count + 1);  // never null, which an MPI may refuse
    check(PMPI_Graph_neighbors(comm, rank_in(comm), count, sources.data()), "MPI_Graph_neighbors");
    sources.pop_back();
    destinations = sources;
  } else if (topology == MPI_DIST_GRAPH) {
    int in = 0;
    int out = 0;
    int weighted = 0;
    check(PMPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted),
          "MPI_Dist_graph_neighbors_count");
    sources.resize(in + 1);
    destinations.resize(out + 1);
    std::vector<int> weights(in + out + 1);
    check(PMPI_Dist_graph_neighbors(comm, in, sources.data(), weights.data(), out,
                                    destinations.data(), &weights[in]),
          "MPI_Dist_graph_neighbors");
    sources.pop_back();
    destinations.pop_back();
  }
  std::set<int> seen;
  for (const int source : sources) {
    if (source != MPI_PROC_NULL && !seen.insert(source).second) repeats_a_source = true;
  }
}

}  // namespace dpuo::mpi
