#pragma once

#include <cstdint>
#include <optional>

#include "common/ucx/endpoint.hpp"

// How much a rank may pin. UCX's pools, ours and the host MPI's, pin more as they grow, and one
// that cannot repeats its error without end. So our buffers leave half of `ulimit -l` alone.
namespace dpuo::client {

// The most that the process may have pinned once a buffer of ours is, or nothing if the kernel sets
// it no limit. The program may change that at any time.
std::optional<uint64_t> pin_ceiling();

// By anybody in this process.
uint64_t pinned_bytes();

// Throws Errc::limit if a session's workers cannot pin their queues. UCX would try for ever.
void check_room_for_queues();

// UCX pins a worker's send buffers at its first long message, when there may be no room left. So
// this sends one now, which the other end drops.
void pin_send_buffers(ucx::Endpoint& endpoint);

}  // namespace dpuo::client
