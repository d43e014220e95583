#include "client/mpi/collectives/edge_order.hpp"

#include <map>
#include <mutex>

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

// By kind, whether the call blocks, and whether it is on a grid.
auto& edge_orders = *new std::map<std::tuple<Kind, bool, bool>, EdgeOrder>;

void try_all_forms(MPI_Comm self) {
  for (const bool on_grid : {false, true}) {
    MPI_Comm loops = make_four_loops(self, on_grid);
    for (const Kind kind :
         {Kind::neighbor_alltoall, Kind::neighbor_alltoallv, Kind::neighbor_alltoallw}) {
      for (const bool blocks : {false, true}) {
        const int first = first_to_arrive(loops, kind, blocks);
        const EdgeOrder unlisted = first == 1 ? EdgeOrder::crossed : EdgeOrder::reversed;
        edge_orders[{kind, blocks, on_grid}] = first == 0 ? EdgeOrder::as_listed : unlisted;
      }
    }
    host.Comm_free(&loops);
  }
}

}  // namespace

void learn_edge_orders(MPI_Comm self) {
  static std::once_flag learned;
  std::call_once(learned, try_all_forms, self);
}

EdgeOrder edge_order_of_host(Kind kind, Form form, bool on_grid) {
  return edge_orders.at({kind, form == Form::blocking, on_grid});
}

}  // namespace dpuo::mpi
