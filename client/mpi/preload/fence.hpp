#pragma once

#include <pmix_common.h>

namespace dpuo::mpi {

using StartFence = pmix_status_t(const pmix_proc_t*, size_t, const pmix_info_t*, size_t,
                                 pmix_op_cbfunc_t, void*);

bool collects_data(const pmix_info_t* directives, size_t count);

// As PMIx_Fence_nb, which `start` is, but a fence that collects data is complete when it returns.
pmix_status_t fence_and_wait(StartFence* start, const pmix_proc_t* processes, size_t process_count,
                             const pmix_info_t* directives, size_t count, pmix_op_cbfunc_t callback,
                             void* argument);

}  // namespace dpuo::mpi
