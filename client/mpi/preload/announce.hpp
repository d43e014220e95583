#pragma once

#include "client/mpi/abi/announcement.hpp"
#include "client/mpi/preload/loaded_object.hpp"

namespace dpuo::mpi {

// Around the MPI's own start: adds kPresenceKey to what it tells its process manager.
void begin_announcing();
Announcement end_announcing();

// For each library that is loaded meanwhile.
void watch_if_pmix(const LoadedObject& library);

}  // namespace dpuo::mpi
