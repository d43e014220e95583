#pragma once

// The MPI functions that we stand in for, as X(name, number of arguments).

// C(X, blocking name, non-blocking name, arguments of the three forms).
#define DPUO_EACH_COLLECTIVE(C, X)                           \
  C(X, Alltoall, Ialltoall, 7, 8, 9)                         \
  C(X, Alltoallv, Ialltoallv, 9, 10, 11)                     \
  C(X, Alltoallw, Ialltoallw, 9, 10, 11)                     \
  C(X, Allgather, Iallgather, 7, 8, 9)                       \
  C(X, Allgatherv, Iallgatherv, 8, 9, 10)                    \
  C(X, Bcast, Ibcast, 5, 6, 7)                               \
  C(X, Gather, Igather, 8, 9, 10)                            \
  C(X, Gatherv, Igatherv, 9, 10, 11)                         \
  C(X, Scatter, Iscatter, 8, 9, 10)                          \
  C(X, Scatterv, Iscatterv, 9, 10, 11)                       \
  C(X, Allreduce, Iallreduce, 6, 7, 8)                       \
  C(X, Reduce, Ireduce, 7, 8, 9)                             \
  C(X, Reduce_scatter_block, Ireduce_scatter_block, 6, 7, 8) \
  C(X, Reduce_scatter, Ireduce_scatter, 6, 7, 8)             \
  C(X, Neighbor_allgather, Ineighbor_allgather, 7, 8, 9)     \
  C(X, Neighbor_allgatherv, Ineighbor_allgatherv, 8, 9, 10)  \
  C(X, Neighbor_alltoall, Ineighbor_alltoall, 7, 8, 9)       \
  C(X, Neighbor_alltoallv, Ineighbor_alltoallv, 9, 10, 11)   \
  C(X, Neighbor_alltoallw, Ineighbor_alltoallw, 9, 10, 11)

#define DPUO_PLAIN_FORMS(X, name, iname, a, b, c) X(name, a) X(iname, b)
#define DPUO_PERSISTENT_FORM(X, name, iname, a, b, c) X(name##_init, c)
#define DPUO_LARGE_FORMS(X, name, iname, a, b, c) X(name##_c, a) X(iname##_c, b) X(name##_init_c, c)

#define DPUO_MPI_MESSAGES(X, suffix) \
  X(Send##suffix, 6)                 \
  X(Ssend##suffix, 6)                \
  X(Bsend##suffix, 6)                \
  X(Rsend##suffix, 6)                \
  X(Isend##suffix, 7)                \
  X(Issend##suffix, 7)               \
  X(Ibsend##suffix, 7)               \
  X(Irsend##suffix, 7)               \
  X(Send_init##suffix, 7)            \
  X(Ssend_init##suffix, 7)           \
  X(Bsend_init##suffix, 7)           \
  X(Rsend_init##suffix, 7)           \
  X(Recv##suffix, 7)                 \
  X(Irecv##suffix, 7)                \
  X(Recv_init##suffix, 7)            \
  X(Mrecv##suffix, 5)                \
  X(Imrecv##suffix, 5)               \
  X(Sendrecv##suffix, 12)            \
  X(Sendrecv_replace##suffix, 9)

#define DPUO_MPI_PROBES(X) \
  X(Probe, 4)              \
  X(Iprobe, 5)             \
  X(Mprobe, 5)             \
  X(Improbe, 6)

// An attribute's copy callback tells us of MPI_Comm_dup and MPI_Comm_idup.
#define DPUO_MPI_CONSTRUCTORS(X)    \
  X(Comm_create, 3)                 \
  X(Comm_split, 4)                  \
  X(Comm_split_type, 5)             \
  X(Cart_create, 6)                 \
  X(Cart_sub, 3)                    \
  X(Graph_create, 6)                \
  X(Dist_graph_create, 9)           \
  X(Dist_graph_create_adjacent, 10) \
  X(Comm_create_group, 4)           \
  X(Intercomm_merge, 3)             \
  X(Comm_dup_with_info, 3)          \
  X(Comm_set_info, 2)               \
  X(Comm_free, 1)                   \
  X(Comm_disconnect, 1)

#define DPUO_MPI_COMPLETIONS(X) \
  X(Wait, 2)                    \
  X(Waitall, 3)                 \
  X(Waitany, 4)                 \
  X(Waitsome, 5)                \
  X(Test, 3)                    \
  X(Testall, 4)                 \
  X(Testany, 5)                 \
  X(Testsome, 5)                \
  X(Request_get_status, 3)

#define DPUO_MPI_LIFETIMES(X) \
  X(Start, 1)                 \
  X(Startall, 2)              \
  X(Cancel, 1)                \
  X(Request_free, 1)          \
  X(Type_free, 1)             \
  X(Barrier, 1)

// These are never offloaded, and only measured.
#define DPUO_MPI_ONE_SIDED(X, suffix) \
  X(Put##suffix, 8)                   \
  X(Get##suffix, 8)                   \
  X(Accumulate##suffix, 9)            \
  X(Get_accumulate##suffix, 12)       \
  X(Rput##suffix, 9)                  \
  X(Rget##suffix, 9)                  \
  X(Raccumulate##suffix, 10)          \
  X(Rget_accumulate##suffix, 13)

// One-sided transfers complete in these, so their time is here.
#define DPUO_MPI_WINDOW_CALLS(X) \
  X(Win_fence, 2)                \
  X(Win_start, 3)                \
  X(Win_complete, 1)             \
  X(Win_post, 3)                 \
  X(Win_wait, 1)                 \
  X(Win_test, 2)                 \
  X(Win_lock, 4)                 \
  X(Win_unlock, 2)               \
  X(Win_lock_all, 2)             \
  X(Win_unlock_all, 1)           \
  X(Win_flush, 2)                \
  X(Win_flush_all, 1)            \
  X(Win_flush_local, 2)          \
  X(Win_flush_local_all, 1)      \
  X(Win_sync, 1)

#define DPUO_MPI_OBSERVED(X) \
  X(Ibarrier, 2)             \
  X(Scan, 6)                 \
  X(Iscan, 7)                \
  X(Exscan, 6)               \
  X(Iexscan, 7)              \
  DPUO_MPI_ONE_SIDED(X, )    \
  X(Fetch_and_op, 7)         \
  X(Compare_and_swap, 7)     \
  X(Win_free, 1)             \
  DPUO_MPI_WINDOW_CALLS(X)

#define DPUO_MPI_3_FUNCTIONS(X)             \
  DPUO_EACH_COLLECTIVE(DPUO_PLAIN_FORMS, X) \
  DPUO_MPI_MESSAGES(X, )                    \
  DPUO_MPI_PROBES(X)                        \
  DPUO_MPI_CONSTRUCTORS(X)                  \
  DPUO_MPI_COMPLETIONS(X)                   \
  DPUO_MPI_OBSERVED(X)                      \
  DPUO_MPI_LIFETIMES(X)

// Open MPI 4 has these under the prefix MPIX_.
#define DPUO_MPIX_FUNCTIONS(X)                  \
  DPUO_EACH_COLLECTIVE(DPUO_PERSISTENT_FORM, X) \
  X(Scan_init, 8)                               \
  X(Exscan_init, 8)

// A large-count call on one rank matches the plain call on another, so both must be offloaded.
// MPI_File_open is here since an MPI may be built without it.
#define DPUO_MPI_4_FUNCTIONS(X)             \
  DPUO_MPIX_FUNCTIONS(X)                    \
  DPUO_EACH_COLLECTIVE(DPUO_LARGE_FORMS, X) \
  DPUO_MPI_MESSAGES(X, _c)                  \
  DPUO_MPI_ONE_SIDED(X, _c)                 \
  X(Scan_c, 6)                              \
  X(Iscan_c, 7)                             \
  X(Scan_init_c, 8)                         \
  X(Exscan_c, 6)                            \
  X(Iexscan_c, 7)                           \
  X(Exscan_init_c, 8)                       \
  X(Psend_init, 9)                          \
  X(Precv_init, 9)                          \
  X(File_open, 5)                           \
  X(Comm_idup_with_info, 4)                 \
  X(Isendrecv, 12)                          \
  X(Isendrecv_c, 12)                        \
  X(Isendrecv_replace, 9)                   \
  X(Isendrecv_replace_c, 9)

#define DPUO_MPI_4_1_FUNCTIONS(X) \
  X(Request_get_status_all, 4)    \
  X(Request_get_status_any, 5)    \
  X(Request_get_status_some, 5)
