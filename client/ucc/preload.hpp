#pragma once

#include "client/mpi/preload/loaded_object.hpp"

namespace dpuo::ucc {

// If this is UCC and the task has ucc=on, leads the functions of abi.hpp to us.
void watch_if_ucc(const mpi::LoadedObject& library);

}  // namespace dpuo::ucc
