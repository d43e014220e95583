// Compiles only if client/ucc/abi.hpp agrees with UCC's own header.
#include <ucc/api/ucc.h>

#include "client/ucc/abi.hpp"

namespace dpuo::ucc {

#define SAME(ours, theirs) static_assert(static_cast<int64_t>(ours) == static_cast<int64_t>(theirs))
#define AT(Ours, field, Theirs, their_field) \
  SAME(offsetof(Ours, field), offsetof(Theirs, their_field))

SAME(Status::ok, UCC_OK);
SAME(Status::in_progress, UCC_INPROGRESS);
SAME(Status::initialized, UCC_OPERATION_INITIALIZED);
SAME(Status::not_supported, UCC_ERR_NOT_SUPPORTED);
SAME(Status::invalid, UCC_ERR_INVALID_PARAM);
SAME(Status::failed, UCC_ERR_NO_MESSAGE);
SAME(CollType::allgather, UCC_COLL_TYPE_ALLGATHER);
SAME(CollType::allgatherv, UCC_COLL_TYPE_ALLGATHERV);
SAME(CollType::allreduce, UCC_COLL_TYPE_ALLREDUCE);
SAME(CollType::alltoall, UCC_COLL_TYPE_ALLTOALL);
SAME(CollType::alltoallv, UCC_COLL_TYPE_ALLTOALLV);
SAME(CollType::bcast, UCC_COLL_TYPE_BCAST);
SAME(CollType::gather, UCC_COLL_TYPE_GATHER);
SAME(CollType::reduce, UCC_COLL_TYPE_REDUCE);
SAME(CollType::reduce_scatter, UCC_COLL_TYPE_REDUCE_SCATTER);
SAME(CollType::scatter, UCC_COLL_TYPE_SCATTER);
SAME(Memory::host, UCC_MEMORY_TYPE_HOST);
SAME(Memory::unknown, UCC_MEMORY_TYPE_UNKNOWN);
SAME(kUint8, UCC_DT_UINT8);
SAME(ContextParams::kHasOob, UCC_CONTEXT_PARAM_FIELD_OOB);
SAME(TeamParams::kHasSize, UCC_TEAM_PARAM_FIELD_TEAM_SIZE);
SAME(TeamParams::kHasOob, UCC_TEAM_PARAM_FIELD_OOB);
SAME(TeamParams::kHasMap, UCC_TEAM_PARAM_FIELD_EP_MAP);
SAME(CollArgs::kHasFlags, UCC_COLL_ARGS_FIELD_FLAGS);
SAME(CollArgs::kHasTag, UCC_COLL_ARGS_FIELD_TAG);
SAME(CollArgs::kHasCallback, UCC_COLL_ARGS_FIELD_CB);
SAME(CollArgs::kHasWorkBuffer, UCC_COLL_ARGS_FIELD_GLOBAL_WORK_BUFFER);
SAME(CollArgs::kHasActiveSet, UCC_COLL_ARGS_FIELD_ACTIVE_SET);
SAME(CollArgs::kInPlace, UCC_COLL_ARGS_FLAG_IN_PLACE);
SAME(CollArgs::kPersistent, UCC_COLL_ARGS_FLAG_PERSISTENT);
SAME(CollArgs::kWideCounts, UCC_COLL_ARGS_FLAG_COUNT_64BIT);
SAME(CollArgs::kWideDisplacements, UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT);
SAME(Status::timed_out, UCC_ERR_TIMED_OUT);
SAME(CollArgs::kTimeout, UCC_COLL_ARGS_FLAG_TIMEOUT);

AT(Oob, test, ucc_oob_coll_t, req_test);
AT(Oob, free, ucc_oob_coll_t, req_free);
AT(Oob, info, ucc_oob_coll_t, coll_info);
AT(Oob, size, ucc_oob_coll_t, n_oob_eps);
AT(Oob, rank, ucc_oob_coll_t, oob_ep);
AT(ContextParams, oob, ucc_context_params_t, oob);
AT(TeamParams, size, ucc_team_params_t, team_size);
AT(TeamParams, oob, ucc_team_params_t, oob);
AT(TeamParams, map_size, ucc_team_params_t, ep_map.ep_num);
AT(EvenBuffer, count, ucc_coll_buffer_info_t, count);
AT(EvenBuffer, datatype, ucc_coll_buffer_info_t, datatype);
AT(EvenBuffer, memory, ucc_coll_buffer_info_t, mem_type);
AT(ListedBuffer, counts, ucc_coll_buffer_info_v_t, counts);
AT(ListedBuffer, displacements, ucc_coll_buffer_info_v_t, displacements);
AT(ListedBuffer, datatype, ucc_coll_buffer_info_v_t, datatype);
AT(ListedBuffer, memory, ucc_coll_buffer_info_v_t, mem_type);
AT(CollArgs, type, ucc_coll_args_t, coll_type);
AT(CollArgs, src, ucc_coll_args_t, src);
AT(CollArgs, dst, ucc_coll_args_t, dst);
AT(CollArgs, op, ucc_coll_args_t, op);
AT(CollArgs, flags, ucc_coll_args_t, flags);
AT(CollArgs, root, ucc_coll_args_t, root);
AT(CollArgs, tag, ucc_coll_args_t, tag);
AT(CollArgs, callback, ucc_coll_args_t, cb);
AT(CollArgs, timeout, ucc_coll_args_t, timeout);
AT(Event, request, ucc_ev_t, req);

// OwnArgs has this much room for the fields of later releases.
static_assert(sizeof(ucc_coll_args_t) <= sizeof(CollArgs) + 32 * sizeof(uint64_t));

}  // namespace dpuo::ucc
