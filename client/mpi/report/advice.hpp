#pragma once

#include "client/mpi/report/summary.hpp"

// What we conclude from the measurements, in plain words.
namespace dpuo::mpi {

// Whether offload would help.
std::string verdict_of(const Summary& summary);

// What would make a call site lose less.
std::string change_for(const CallSite& site, const Measurements& measured);

}  // namespace dpuo::mpi
