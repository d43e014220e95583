#include "client/mpi/core/neighbors.hpp"

#include <set>

namespace dpuo::mpi {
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
