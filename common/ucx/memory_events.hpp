#pragma once

#include <ucm/api/ucm.h>

// A cache of registrations must hear of every munmap(). Only one libucm in a process can hook that
// call, so our private UCX listens to the program's own, of whatever release.
namespace dpuo::ucx {

// Whether the program has loaded a libucm, and that one hears of unmapping.
bool program_reports_unmapping();

// Open MPI passes unmapping on to libucm only until MPI_Finalize, and tells nobody that it stops.
bool unmapping_reports_have_ended();

// For the private libucs, in place of ucm_set_event_handler() and ucm_unset_event_handler().
ucs_status_t subscribe(int events, int priority, ucm_event_callback_t callback, void* arg);
void unsubscribe(int events, ucm_event_callback_t callback, void* arg);

// Set once, as UCX is loaded. A UCX that we share with the program subscribes by itself.
inline bool ucx_is_private = false;

// Makes the private UCX's caches drop a range, as if it had been unmapped.
void forget_registrations(const void* address, size_t bytes);

}  // namespace dpuo::ucx
