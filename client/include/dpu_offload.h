/* Collectives, messages and notifications that run on a node's DPU while the host computes.
 *
 * Every function may be called from any thread. As in MPI, all members of a group post its
 * collectives in the same order; different groups are independent. Only dpuo_init() waits for other
 * ranks. A child made by fork() must not use its parent's context.
 */
#ifndef DPU_OFFLOAD_H
#define DPU_OFFLOAD_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this is a C header. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DPUO_API __attribute__((visibility("default")))

typedef struct dpuo_context dpuo_context;
typedef struct dpuo_group dpuo_group;
typedef struct dpuo_request dpuo_request;

/* ---- Errors ---- */

typedef enum dpuo_status {
  DPUO_OK = 0,
  DPUO_IN_PROGRESS = 1,      /* not an error: the request is still pending */
  DPUO_ERR_INVALID = -1,     /* a bad argument */
  DPUO_ERR_UNAVAILABLE = -2, /* some rank has no DPU, or cannot reach it */
  DPUO_ERR_DENIED = -3,      /* the daemon refused the secret */
  DPUO_ERR_VERSION = -4,     /* protocol or UCX versions that cannot work together */
  DPUO_ERR_TIMEOUT = -5,
  DPUO_ERR_LOST = -6,  /* a daemon, link or rank failed, or ranks disagree; only finalize is left */
  DPUO_ERR_LIMIT = -7, /* out of memory, or a documented limit was passed */
  DPUO_ERR_SYSTEM = -8,
  DPUO_ERR_TRUNCATED = -9 /* a message was longer than its buffer, which holds its start */
} dpuo_status;

/* What failed and where, for this thread's last call that returned an error. Never NULL. */
DPUO_API const char* dpuo_last_error(void);

/* The library's release, such as "1.0.0". */
DPUO_API const char* dpuo_version(void);

/* ---- Context ---- */

/* Gathers `bytes` from every rank into `recv`, in rank order. Returns 0 on success. */
typedef int (*dpuo_allgather_fn)(const void* send, void* recv, size_t bytes, void* arg);

typedef struct dpuo_bootstrap {
  uint32_t rank;
  uint32_t size;
  uint32_t local_rank; /* among the ranks of this host; selects the DPU and its service process */
  dpuo_allgather_fn allgather;
  void* arg;
} dpuo_bootstrap;

/* Attaches all ranks to their DPUs. With a NULL `bootstrap`, rank, size and placement come from
 * PMIx. Collective: every rank succeeds, or every rank gets the first failing rank's status and
 * message. It calls `allgather` at most three times, the same number on every rank, and not after
 * it has returned. */
DPUO_API dpuo_status dpuo_init(const dpuo_bootstrap* bootstrap, dpuo_context** context);

/* Detaches this rank and frees the context with all its groups and requests. If operations are
 * still pending, they fail on every rank. NULL is ignored. */
DPUO_API void dpuo_finalize(dpuo_context* context);

typedef enum dpuo_memory_path {
  DPUO_PATH_DIRECT = 1, /* the DPU reads and writes this rank's memory unaided */
  DPUO_PATH_THREAD = 2  /* a sleeping thread in this rank serves the transfers */
} dpuo_memory_path;

DPUO_API dpuo_memory_path dpuo_get_memory_path(const dpuo_context* context);

/* Whether this rank's large blocks can travel without a copy in the DPU's memory. */
DPUO_API int dpuo_avoids_staging(const dpuo_context* context);

/* Non-zero if RDMA must pin a buffer anew at each post, for want of a registration cache. */
DPUO_API int dpuo_registers_each_post(const dpuo_context* context);

/* The UCX transport of all ranks and daemons, as a word for people: "RC", "TCP". */
DPUO_API const char* dpuo_get_transport(const dpuo_context* context);

/* Non-zero if buffers may be memory of the calling thread's current CUDA device, which the first
 * call tries out. If not, the caller stages them on the host. */
DPUO_API int dpuo_supports_device_memory(const dpuo_context* context);

typedef struct dpuo_service {
  uint32_t index;      /* 0 to the number of service processes in use - 1, equal on all ranks */
  const char* dpu;     /* the DPU's name; this and `address` live as long as the context */
  const char* address; /* where the other service processes reach it */
  uint16_t port;
} dpuo_service;

/* Tells which service process serves `rank` of the world group. */
DPUO_API dpuo_status dpuo_get_service(const dpuo_context* context, uint32_t rank,
                                      dpuo_service* service);

typedef struct dpuo_counters {
  uint64_t operations;    /* collectives, sends and receives completed for this rank */
  uint64_t bytes_read;    /* from this rank's memory */
  uint64_t bytes_written; /* to this rank's memory */
  uint64_t bytes_sent;    /* payload sent to other service processes, for all local ranks */
  uint64_t notifications; /* from this rank, addressed to the daemon */
} dpuo_counters;

/* Asks this rank's daemon for its counts since dpuo_init(). Takes one round trip. */
DPUO_API dpuo_status dpuo_get_counters(dpuo_context* context, dpuo_counters* counters);

/* ---- Groups ---- */

/* The group of all ranks. The context owns it. */
DPUO_API dpuo_group* dpuo_world(dpuo_context* context);

/* Makes the group whose rank i is world rank members[i]; the caller must be one of them. NULL
 * `members` means world ranks 0 to size - 1. Local: it sends nothing, and the daemon first hears of
 * a group when a collective is posted on it.
 *
 * All members give the same list and the same `tag`. Groups with equal lists need different tags,
 * for the whole life of the context; groups with different lists may share one. */
DPUO_API dpuo_status dpuo_group_create(dpuo_context* context, const uint32_t* members,
                                       uint32_t size, uint64_t tag, dpuo_group** group);

/* Waits for nobody, but tells the daemon if that knows the group. Pending requests on the group
 * still complete. NULL and the world group are ignored. */
DPUO_API void dpuo_group_free(dpuo_group* group);

DPUO_API uint32_t dpuo_group_rank(const dpuo_group* group);
DPUO_API uint32_t dpuo_group_size(const dpuo_group* group);

/* ---- Collectives ----
 *
 * Each call hands the operation to the DPU before it returns, and needs no further call to make
 * progress. Buffers are contiguous and belong to the library until the request completes; count and
 * offset arrays are copied. Sizes and offsets are in bytes, except in reductions. `root` is a rank
 * of the group, and an argument that only the root uses is ignored elsewhere. A call that returns
 * DPUO_ERR_INVALID has posted nothing.
 *
 * DPUO_IN_PLACE means what MPI_IN_PLACE does: it is given as `send`, or as the root's `recv` in
 * scatter. In the two alltoalls all ranks give it or none; elsewhere each rank is free.
 */
#define DPUO_IN_PLACE ((void*)1)

typedef enum dpuo_datatype {
  DPUO_INT8,
  DPUO_UINT8,
  DPUO_INT16,
  DPUO_UINT16,
  DPUO_INT32,
  DPUO_UINT32,
  DPUO_INT64,
  DPUO_UINT64,
  DPUO_FLOAT,
  DPUO_DOUBLE,
  DPUO_FLOAT_COMPLEX, /* the complex types take DPUO_SUM and DPUO_PROD only */
  DPUO_DOUBLE_COMPLEX
} dpuo_datatype;

/* The logical and bitwise operations take integers only; the logical ones give 0 or 1. Integers
 * wrap around. A given group and placement always combine in one order, so results are
 * reproducible. */
typedef enum dpuo_op {
  DPUO_SUM,
  DPUO_PROD,
  DPUO_MIN,
  DPUO_MAX,
  DPUO_LAND,
  DPUO_LOR,
  DPUO_LXOR,
  DPUO_BAND,
  DPUO_BOR,
  DPUO_BXOR
} dpuo_op;

/* `bytes` is the size of one rank's block. */
DPUO_API dpuo_status dpuo_ialltoall(dpuo_group* group, const void* send, void* recv, uint64_t bytes,
                                    dpuo_request** request);

/* A pair whose size is 0 on both sides is skipped: nothing is touched, and neither waits for the
 * other's DPU. Offsets may be negative and in any order, but everything between the lowest and the
 * highest block must be mapped, and writable in `recv`: RDMA pins all of it. In place, the send
 * arrays are ignored. */
DPUO_API dpuo_status dpuo_ialltoallv(dpuo_group* group, const void* send,
                                     const uint64_t* send_bytes, const int64_t* send_offsets,
                                     void* recv, const uint64_t* recv_bytes,
                                     const int64_t* recv_offsets, dpuo_request** request);

DPUO_API dpuo_status dpuo_iallgather(dpuo_group* group, const void* send, void* recv,
                                     uint64_t bytes, dpuo_request** request);

/* `send` holds recv_bytes[own rank] bytes. */
DPUO_API dpuo_status dpuo_iallgatherv(dpuo_group* group, const void* send, void* recv,
                                      const uint64_t* recv_bytes, const int64_t* recv_offsets,
                                      dpuo_request** request);

DPUO_API dpuo_status dpuo_ibcast(dpuo_group* group, void* buffer, uint64_t bytes, uint32_t root,
                                 dpuo_request** request);

DPUO_API dpuo_status dpuo_igather(dpuo_group* group, const void* send, void* recv, uint64_t bytes,
                                  uint32_t root, dpuo_request** request);

DPUO_API dpuo_status dpuo_iscatter(dpuo_group* group, const void* send, void* recv, uint64_t bytes,
                                   uint32_t root, dpuo_request** request);

DPUO_API dpuo_status dpuo_iallreduce(dpuo_group* group, const void* send, void* recv,
                                     uint64_t count, dpuo_datatype type, dpuo_op op,
                                     dpuo_request** request);

DPUO_API dpuo_status dpuo_ireduce(dpuo_group* group, const void* send, void* recv, uint64_t count,
                                  dpuo_datatype type, dpuo_op op, uint32_t root,
                                  dpuo_request** request);

/* `count` is the number of elements that each rank receives. */
DPUO_API dpuo_status dpuo_ireduce_scatter_block(dpuo_group* group, const void* send, void* recv,
                                                uint64_t count, dpuo_datatype type, dpuo_op op,
                                                dpuo_request** request);

/* ---- Messages ----
 *
 * Like a collective, a message moves with no further call, once both ranks have posted, in either
 * order. The sends from one rank to another with one group and tag match that rank's receives in
 * the order of their posts. There are no wildcards. A send completes only after its receive was
 * posted. A group takes 65,536 pairs of peer and tag in each direction.
 */
DPUO_API dpuo_status dpuo_isend(dpuo_group* group, const void* buffer, uint64_t bytes,
                                uint32_t destination, uint32_t tag, dpuo_request** request);

/* The message may be shorter than `bytes`. */
DPUO_API dpuo_status dpuo_irecv(dpuo_group* group, void* buffer, uint64_t bytes, uint32_t source,
                                uint32_t tag, dpuo_request** request);

/* The length of the message that a completed receive has matched, even a truncated one. Else 0. */
DPUO_API uint64_t dpuo_message_bytes(const dpuo_request* request);

/* ---- Persistent operations ----
 *
 * Each takes the arguments of its dpuo_i form, checks them and registers the buffers, which must
 * stay mapped until the request is freed. The request counts as complete until dpuo_start() runs
 * it. A collective takes its place in the group's order here, so its starts need no order.
 */
DPUO_API dpuo_status dpuo_send_init(dpuo_group* group, const void* buffer, uint64_t bytes,
                                    uint32_t destination, uint32_t tag, dpuo_request** request);
DPUO_API dpuo_status dpuo_recv_init(dpuo_group* group, void* buffer, uint64_t bytes,
                                    uint32_t source, uint32_t tag, dpuo_request** request);
DPUO_API dpuo_status dpuo_alltoall_init(dpuo_group* group, const void* send, void* recv,
                                        uint64_t bytes, dpuo_request** request);
DPUO_API dpuo_status dpuo_alltoallv_init(dpuo_group* group, const void* send,
                                         const uint64_t* send_bytes, const int64_t* send_offsets,
                                         void* recv, const uint64_t* recv_bytes,
                                         const int64_t* recv_offsets, dpuo_request** request);
DPUO_API dpuo_status dpuo_allgather_init(dpuo_group* group, const void* send, void* recv,
                                         uint64_t bytes, dpuo_request** request);
DPUO_API dpuo_status dpuo_allgatherv_init(dpuo_group* group, const void* send, void* recv,
                                          const uint64_t* recv_bytes, const int64_t* recv_offsets,
                                          dpuo_request** request);
DPUO_API dpuo_status dpuo_bcast_init(dpuo_group* group, void* buffer, uint64_t bytes, uint32_t root,
                                     dpuo_request** request);
DPUO_API dpuo_status dpuo_gather_init(dpuo_group* group, const void* send, void* recv,
                                      uint64_t bytes, uint32_t root, dpuo_request** request);
DPUO_API dpuo_status dpuo_scatter_init(dpuo_group* group, const void* send, void* recv,
                                       uint64_t bytes, uint32_t root, dpuo_request** request);
DPUO_API dpuo_status dpuo_allreduce_init(dpuo_group* group, const void* send, void* recv,
                                         uint64_t count, dpuo_datatype type, dpuo_op op,
                                         dpuo_request** request);
DPUO_API dpuo_status dpuo_reduce_init(dpuo_group* group, const void* send, void* recv,
                                      uint64_t count, dpuo_datatype type, dpuo_op op, uint32_t root,
                                      dpuo_request** request);
DPUO_API dpuo_status dpuo_reduce_scatter_block_init(dpuo_group* group, const void* send, void* recv,
                                                    uint64_t count, dpuo_datatype type, dpuo_op op,
                                                    dpuo_request** request);

/* Runs a persistent request, whose last run must have been seen to complete. */
DPUO_API dpuo_status dpuo_start(dpuo_request* request);

/* ---- Completion ----
 *
 * A request reports an error only once the DPU can no longer write to its buffers. Where that
 * cannot be known, the library prints the cause and calls quick_exit(); a runtime can end its other
 * ranks from an at_quick_exit() handler. A daemon or link that fails is reported within 10 seconds
 * to a rank that tests or waits.
 */

/* Returns DPUO_IN_PROGRESS, or the request's final status as often as it is asked. Never blocks. */
DPUO_API dpuo_status dpuo_test(dpuo_request* request);

/* Like dpuo_test(), but sleeps for up to `timeout_ms`; negative means no limit. After a time-out it
 * returns DPUO_IN_PROGRESS and the request stays pending. */
DPUO_API dpuo_status dpuo_wait(dpuo_request* request, int timeout_ms);

/* Every request is freed once. Freeing a pending one does not cancel it. NULL is ignored. */
DPUO_API void dpuo_request_free(dpuo_request* request);

/* Completes what can be completed and runs notification handlers. Never blocks. */
DPUO_API dpuo_status dpuo_progress(dpuo_context* context);

/* A descriptor for poll or epoll. Do not read or close it. Before each sleep call dpuo_arm(). */
DPUO_API int dpuo_get_fd(const dpuo_context* context);

/* Returns DPUO_OK if the descriptor will become readable at the next event, or DPUO_IN_PROGRESS if
 * there is work already: then call dpuo_progress(), test your requests, and arm again. */
DPUO_API dpuo_status dpuo_arm(dpuo_context* context);

/* ---- Notifications ----
 *
 * Typed messages of any size. Those from one rank to another arrive in order. Unlike collectives,
 * they move only while sender and receiver test, wait or call dpuo_progress().
 */
#define DPUO_TO_GROUP UINT32_MAX     /* every other member of the group */
#define DPUO_DAEMON (UINT32_MAX - 1) /* this rank's daemon, which counts and drops it */
#define DPUO_NOTIFY_ECHO UINT32_MAX  /* a type that the daemon sends back instead */

/* `source` is a world rank or DPUO_DAEMON. `data` has any alignment and is valid until the handler
 * returns. A handler runs inside dpuo_test(), dpuo_wait() or dpuo_progress(), one at a time, and
 * may post but not wait. */
typedef void (*dpuo_handler_fn)(uint32_t source, uint32_t type, const void* data, size_t bytes,
                                void* arg);

/* Notifications of a type without a handler are kept until it has one. NULL removes the handler. */
DPUO_API dpuo_status dpuo_set_handler(dpuo_context* context, uint32_t type, dpuo_handler_fn handler,
                                      void* arg);

/* Sends to a rank of `group`, DPUO_TO_GROUP or DPUO_DAEMON. The request completes when every
 * destination has the message; `data` must stay valid until then. */
DPUO_API dpuo_status dpuo_notify(dpuo_group* group, uint32_t destination, uint32_t type,
                                 const void* data, size_t bytes, dpuo_request** request);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
