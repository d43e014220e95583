#pragma once

// The MPI functions that the back ends call or hook, as X(name, parameter types). All return int.

#define DPUO_ABI_COLLECTIVE(X, blocking, immediate, ...) \
  X(blocking, __VA_ARGS__, MPI_Comm)                     \
  X(immediate, __VA_ARGS__, MPI_Comm, MPI_Request*)

#define DPUO_ABI_ONE_SIDED(X, name, with_request, ...) \
  X(name, __VA_ARGS__, MPI_Win)                        \
  X(with_request, __VA_ARGS__, MPI_Win, MPI_Request*)

// These have a large-count form too.
#define DPUO_ABI_SIZED_FUNCTIONS(X, suffix, Count, Displacement)                                   \
  DPUO_ABI_ONE_SIDED(X, Put##suffix, Rput##suffix, const void*, Count, MPI_Datatype, int,          \
                     MPI_Aint, Count, MPI_Datatype)                                                \
  DPUO_ABI_ONE_SIDED(X, Get##suffix, Rget##suffix, void*, Count, MPI_Datatype, int, MPI_Aint,      \
                     Count, MPI_Datatype)                                                          \
  DPUO_ABI_ONE_SIDED(X, Accumulate##suffix, Raccumulate##suffix, const void*, Count, MPI_Datatype, \
                     int, MPI_Aint, Count, MPI_Datatype, MPI_Op)                                   \
  DPUO_ABI_ONE_SIDED(X, Get_accumulate##suffix, Rget_accumulate##suffix, const void*, Count,       \
                     MPI_Datatype, void*, Count, MPI_Datatype, int, MPI_Aint, Count, MPI_Datatype, \
                     MPI_Op)                                                                       \
  X(Send##suffix, const void*, Count, MPI_Datatype, int, int, MPI_Comm)                            \
  X(Ssend##suffix, const void*, Count, MPI_Datatype, int, int, MPI_Comm)                           \
  X(Bsend##suffix, const void*, Count, MPI_Datatype, int, int, MPI_Comm)                           \
  X(Rsend##suffix, const void*, Count, MPI_Datatype, int, int, MPI_Comm)                           \
  X(Isend##suffix, const void*, Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request*)             \
  X(Issend##suffix, const void*, Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request*)            \
  X(Ibsend##suffix, const void*, Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request*)            \
  X(Irsend##suffix, const void*, Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request*)            \
  X(Send_init##suffix, const void*, Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request*)         \
  X(Ssend_init##suffix, const void*, Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request*)        \
  X(Bsend_init##suffix, const void*, Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request*)        \
  X(Rsend_init##suffix, const void*, Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request*)        \
  X(Recv##suffix, void*, Count, MPI_Datatype, int, int, MPI_Comm, MPI_Status*)                     \
  X(Irecv##suffix, void*, Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request*)                   \
  X(Recv_init##suffix, void*, Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request*)               \
  X(Mrecv##suffix, void*, Count, MPI_Datatype, MPI_Message*, MPI_Status*)                          \
  X(Imrecv##suffix, void*, Count, MPI_Datatype, MPI_Message*, MPI_Request*)                        \
  X(Sendrecv##suffix, const void*, Count, MPI_Datatype, int, int, void*, Count, MPI_Datatype, int, \
    int, MPI_Comm, MPI_Status*)                                                                    \
  X(Sendrecv_replace##suffix, void*, Count, MPI_Datatype, int, int, int, int, MPI_Comm,            \
    MPI_Status*)                                                                                   \
  DPUO_ABI_COLLECTIVE(X, Bcast##suffix, Ibcast##suffix, void*, Count, MPI_Datatype, int)           \
  DPUO_ABI_COLLECTIVE(X, Gather##suffix, Igather##suffix, const void*, Count, MPI_Datatype, void*, \
                      Count, MPI_Datatype, int)                                                    \
  DPUO_ABI_COLLECTIVE(X, Scatter##suffix, Iscatter##suffix, const void*, Count, MPI_Datatype,      \
                      void*, Count, MPI_Datatype, int)                                             \
  DPUO_ABI_COLLECTIVE(X, Gatherv##suffix, Igatherv##suffix, const void*, Count, MPI_Datatype,      \
                      void*, const Count*, const Displacement*, MPI_Datatype, int)                 \
  DPUO_ABI_COLLECTIVE(X, Scatterv##suffix, Iscatterv##suffix, const void*, const Count*,           \
                      const Displacement*, MPI_Datatype, void*, Count, MPI_Datatype, int)          \
  DPUO_ABI_COLLECTIVE(X, Allgather##suffix, Iallgather##suffix, const void*, Count, MPI_Datatype,  \
                      void*, Count, MPI_Datatype)                                                  \
  DPUO_ABI_COLLECTIVE(X, Alltoall##suffix, Ialltoall##suffix, const void*, Count, MPI_Datatype,    \
                      void*, Count, MPI_Datatype)                                                  \
  DPUO_ABI_COLLECTIVE(X, Neighbor_allgather##suffix, Ineighbor_allgather##suffix, const void*,     \
                      Count, MPI_Datatype, void*, Count, MPI_Datatype)                             \
  DPUO_ABI_COLLECTIVE(X, Neighbor_alltoall##suffix, Ineighbor_alltoall##suffix, const void*,       \
                      Count, MPI_Datatype, void*, Count, MPI_Datatype)                             \
  DPUO_ABI_COLLECTIVE(X, Allgatherv##suffix, Iallgatherv##suffix, const void*, Count,              \
                      MPI_Datatype, void*, const Count*, const Displacement*, MPI_Datatype)        \
  DPUO_ABI_COLLECTIVE(X, Neighbor_allgatherv##suffix, Ineighbor_allgatherv##suffix, const void*,   \
                      Count, MPI_Datatype, void*, const Count*, const Displacement*, MPI_Datatype) \
  DPUO_ABI_COLLECTIVE(X, Alltoallv##suffix, Ialltoallv##suffix, const void*, const Count*,         \
                      const Displacement*, MPI_Datatype, void*, const Count*, const Displacement*, \
                      MPI_Datatype)                                                                \
  DPUO_ABI_COLLECTIVE(X, Neighbor_alltoallv##suffix, Ineighbor_alltoallv##suffix, const void*,     \
                      const Count*, const Displacement*, MPI_Datatype, void*, const Count*,        \
                      const Displacement*, MPI_Datatype)                                           \
  DPUO_ABI_COLLECTIVE(X, Alltoallw##suffix, Ialltoallw##suffix, const void*, const Count*,         \
                      const Displacement*, const MPI_Datatype*, void*, const Count*,               \
                      const Displacement*, const MPI_Datatype*)                                    \
  DPUO_ABI_COLLECTIVE(X, Neighbor_alltoallw##suffix, Ineighbor_alltoallw##suffix, const void*,     \
                      const Count*, const MPI_Aint*, const MPI_Datatype*, void*, const Count*,     \
                      const MPI_Aint*, const MPI_Datatype*)                                        \
  DPUO_ABI_COLLECTIVE(X, Reduce##suffix, Ireduce##suffix, const void*, void*, Count, MPI_Datatype, \
                      MPI_Op, int)                                                                 \
  DPUO_ABI_COLLECTIVE(X, Allreduce##suffix, Iallreduce##suffix, const void*, void*, Count,         \
                      MPI_Datatype, MPI_Op)                                                        \
  DPUO_ABI_COLLECTIVE(X, Reduce_scatter_block##suffix, Ireduce_scatter_block##suffix, const void*, \
                      void*, Count, MPI_Datatype, MPI_Op)                                          \
  DPUO_ABI_COLLECTIVE(X, Scan##suffix, Iscan##suffix, const void*, void*, Count, MPI_Datatype,     \
                      MPI_Op)                                                                      \
  DPUO_ABI_COLLECTIVE(X, Exscan##suffix, Iexscan##suffix, const void*, void*, Count, MPI_Datatype, \
                      MPI_Op)                                                                      \
  DPUO_ABI_COLLECTIVE(X, Reduce_scatter##suffix, Ireduce_scatter##suffix, const void*, void*,      \
                      const Count*, MPI_Datatype, MPI_Op)

#define DPUO_ABI_MPI_3_FUNCTIONS(X)                                                                \
  DPUO_ABI_SIZED_FUNCTIONS(X, , int, int)                                                          \
  X(Barrier, MPI_Comm)                                                                             \
  X(Comm_create_errhandler, MPI_Comm_errhandler_function*, MPI_Errhandler*)                        \
  DPUO_ABI_COLLECTIVE(X, Scan, Iscan, const void*, void*, int, MPI_Datatype, MPI_Op)               \
  DPUO_ABI_COLLECTIVE(X, Exscan, Iexscan, const void*, void*, int, MPI_Datatype, MPI_Op)           \
  X(Fetch_and_op, const void*, void*, MPI_Datatype, int, MPI_Aint, MPI_Op, MPI_Win)                \
  X(Compare_and_swap, const void*, const void*, void*, MPI_Datatype, int, MPI_Aint, MPI_Win)       \
  X(Win_fence, int, MPI_Win)                                                                       \
  X(Win_start, MPI_Group, int, MPI_Win)                                                            \
  X(Win_complete, MPI_Win)                                                                         \
  X(Win_post, MPI_Group, int, MPI_Win)                                                             \
  X(Win_wait, MPI_Win)                                                                             \
  X(Win_test, MPI_Win, int*)                                                                       \
  X(Win_lock, int, int, int, MPI_Win)                                                              \
  X(Win_unlock, int, MPI_Win)                                                                      \
  X(Win_lock_all, int, MPI_Win)                                                                    \
  X(Win_unlock_all, MPI_Win)                                                                       \
  X(Win_flush, int, MPI_Win)                                                                       \
  X(Win_flush_all, MPI_Win)                                                                        \
  X(Win_flush_local, int, MPI_Win)                                                                 \
  X(Win_flush_local_all, MPI_Win)                                                                  \
  X(Win_sync, MPI_Win)                                                                             \
  X(Win_free, MPI_Win*)                                                                            \
  X(Win_get_group, MPI_Win, MPI_Group*)                                                            \
  X(Ibarrier, MPI_Comm, MPI_Request*)                                                              \
  X(Probe, int, int, MPI_Comm, MPI_Status*)                                                        \
  X(Iprobe, int, int, MPI_Comm, int*, MPI_Status*)                                                 \
  X(Mprobe, int, int, MPI_Comm, MPI_Message*, MPI_Status*)                                         \
  X(Improbe, int, int, MPI_Comm, int*, MPI_Message*, MPI_Status*)                                  \
  X(Start, MPI_Request*)                                                                           \
  X(Cancel, MPI_Request*)                                                                          \
  X(Request_free, MPI_Request*)                                                                    \
  X(Startall, int, MPI_Request*)                                                                   \
  X(Wait, MPI_Request*, MPI_Status*)                                                               \
  X(Waitall, int, MPI_Request*, MPI_Status*)                                                       \
  X(Waitany, int, MPI_Request*, int*, MPI_Status*)                                                 \
  X(Waitsome, int, MPI_Request*, int*, int*, MPI_Status*)                                          \
  X(Testsome, int, MPI_Request*, int*, int*, MPI_Status*)                                          \
  X(Test, MPI_Request*, int*, MPI_Status*)                                                         \
  X(Testall, int, MPI_Request*, int*, MPI_Status*)                                                 \
  X(Testany, int, MPI_Request*, int*, int*, MPI_Status*)                                           \
  X(Request_get_status, MPI_Request, int*, MPI_Status*)                                            \
  X(Grequest_start, MPI_Grequest_query_function*, MPI_Grequest_free_function*,                     \
    MPI_Grequest_cancel_function*, void*, MPI_Request*)                                            \
  X(Grequest_complete, MPI_Request)                                                                \
  X(Test_cancelled, const MPI_Status*, int*)                                                       \
  X(Get_count, const MPI_Status*, MPI_Datatype, int*)                                              \
  X(Get_elements, const MPI_Status*, MPI_Datatype, int*)                                           \
  X(Get_elements_x, const MPI_Status*, MPI_Datatype, MPI_Count*)                                   \
  X(Status_set_cancelled, MPI_Status*, int)                                                        \
  X(Status_set_elements, MPI_Status*, MPI_Datatype, int)                                           \
  X(Status_set_elements_x, MPI_Status*, MPI_Datatype, MPI_Count)                                   \
  X(Comm_rank, MPI_Comm, int*)                                                                     \
  X(Comm_size, MPI_Comm, int*)                                                                     \
  X(Comm_remote_size, MPI_Comm, int*)                                                              \
  X(Comm_test_inter, MPI_Comm, int*)                                                               \
  X(Topo_test, MPI_Comm, int*)                                                                     \
  X(Cartdim_get, MPI_Comm, int*)                                                                   \
  X(Comm_compare, MPI_Comm, MPI_Comm, int*)                                                        \
  X(Comm_group, MPI_Comm, MPI_Group*)                                                              \
  X(Comm_remote_group, MPI_Comm, MPI_Group*)                                                       \
  X(Comm_dup, MPI_Comm, MPI_Comm*)                                                                 \
  X(Comm_idup, MPI_Comm, MPI_Comm*, MPI_Request*)                                                  \
  X(Comm_dup_with_info, MPI_Comm, MPI_Info, MPI_Comm*)                                             \
  X(Comm_set_info, MPI_Comm, MPI_Info)                                                             \
  X(Info_get, MPI_Info, const char*, int, char*, int*)                                             \
  X(Comm_disconnect, MPI_Comm*)                                                                    \
  X(Comm_free, MPI_Comm*)                                                                          \
  X(Comm_create, MPI_Comm, MPI_Group, MPI_Comm*)                                                   \
  X(Comm_create_group, MPI_Comm, MPI_Group, int, MPI_Comm*)                                        \
  X(Comm_split, MPI_Comm, int, int, MPI_Comm*)                                                     \
  X(Comm_split_type, MPI_Comm, int, int, MPI_Info, MPI_Comm*)                                      \
  X(Intercomm_merge, MPI_Comm, int, MPI_Comm*)                                                     \
  X(Cart_create, MPI_Comm, int, const int*, const int*, int, MPI_Comm*)                            \
  X(Cart_sub, MPI_Comm, const int*, MPI_Comm*)                                                     \
  X(Cart_shift, MPI_Comm, int, int, int*, int*)                                                    \
  X(Graph_create, MPI_Comm, int, const int*, const int*, int, MPI_Comm*)                           \
  X(Graph_neighbors_count, MPI_Comm, int, int*)                                                    \
  X(Graph_neighbors, MPI_Comm, int, int, int*)                                                     \
  X(Dist_graph_create, MPI_Comm, int, const int*, const int*, const int*, const int*, MPI_Info,    \
    int, MPI_Comm*)                                                                                \
  X(Dist_graph_create_adjacent, MPI_Comm, int, const int*, const int*, int, const int*,            \
    const int*, MPI_Info, int, MPI_Comm*)                                                          \
  X(Dist_graph_neighbors_count, MPI_Comm, int*, int*, int*)                                        \
  X(Dist_graph_neighbors, MPI_Comm, int, int*, int*, int, int*, int*)                              \
  X(Comm_create_keyval, MPI_Comm_copy_attr_function*, MPI_Comm_delete_attr_function*, int*, void*) \
  X(Comm_free_keyval, int*)                                                                        \
  X(Comm_set_attr, MPI_Comm, int, void*)                                                           \
  X(Comm_get_attr, MPI_Comm, int, void*, int*)                                                     \
  X(Comm_delete_attr, MPI_Comm, int)                                                               \
  X(Comm_get_errhandler, MPI_Comm, MPI_Errhandler*)                                                \
  X(Comm_set_errhandler, MPI_Comm, MPI_Errhandler)                                                 \
  X(Comm_call_errhandler, MPI_Comm, int)                                                           \
  X(Abort, MPI_Comm, int)                                                                          \
  X(Errhandler_free, MPI_Errhandler*)                                                              \
  X(Add_error_class, int*)                                                                         \
  X(Add_error_code, int, int*)                                                                     \
  X(Error_class, int, int*)                                                                        \
  X(Add_error_string, int, const char*)                                                            \
  X(Error_string, int, char*, int*)                                                                \
  X(Group_translate_ranks, MPI_Group, int, const int*, MPI_Group, int*)                            \
  X(Group_free, MPI_Group*)                                                                        \
  X(Type_size, MPI_Datatype, int*)                                                                 \
  X(Type_size_x, MPI_Datatype, MPI_Count*)                                                         \
  X(Type_get_extent, MPI_Datatype, MPI_Aint*, MPI_Aint*)                                           \
  X(Type_get_extent_x, MPI_Datatype, MPI_Count*, MPI_Count*)                                       \
  X(Type_get_true_extent_x, MPI_Datatype, MPI_Count*, MPI_Count*)                                  \
  X(Type_get_envelope, MPI_Datatype, int*, int*, int*, int*)                                       \
  X(Type_get_contents, MPI_Datatype, int, int, int, int*, MPI_Aint*, MPI_Datatype*)                \
  X(Type_contiguous, int, MPI_Datatype, MPI_Datatype*)                                             \
  X(Type_create_hvector, int, int, MPI_Aint, MPI_Datatype, MPI_Datatype*)                          \
  X(Type_create_resized, MPI_Datatype, MPI_Aint, MPI_Aint, MPI_Datatype*)                          \
  X(Type_create_struct, int, const int*, const MPI_Aint*, const MPI_Datatype*, MPI_Datatype*)      \
  X(Type_dup, MPI_Datatype, MPI_Datatype*)                                                         \
  X(Type_commit, MPI_Datatype*)                                                                    \
  X(Type_free, MPI_Datatype*)                                                                      \
  X(Query_thread, int*)                                                                            \
  X(Finalized, int*)                                                                               \
  X(Get_library_version, char*, int*)

#define DPUO_ABI_MPI_4_FUNCTIONS(X)                                                              \
  DPUO_ABI_SIZED_FUNCTIONS(X, _c, MPI_Count, MPI_Aint)                                           \
  X(Precv_init, void*, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Info, MPI_Request*) \
  X(Psend_init, const void*, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Info,         \
    MPI_Request*)                                                                                \
  X(Precv_init, void*, int, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Info, MPI_Request*) \
  X(Pready, int, MPI_Request)
