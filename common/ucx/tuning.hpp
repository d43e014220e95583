#pragma once

#include <optional>

#include "common/sys/settings.hpp"
#include "common/ucx/transports.hpp"

// UCX's settings for a context. They follow the transports that it will use.
namespace dpuo::ucx {

// What a context is for.
struct Purpose {
  Transports transports = kSharedMemory;  // else as choose_transports() gave them
  std::vector<std::string> interfaces;    // for TCP; the first leads to the other end
  std::optional<OwnDpu> rank_of;          // none in a daemon
  bool imports_memory = false;            // see Import
};

struct Circumstances {
  Settings site;  // by their names without "UCX_"
  Limits limits;
  std::vector<Port> ports;
  unsigned ucx_minor = 0;
  bool hears_of_munmap = true;
  uint64_t memlock = UINT64_MAX;
};

struct Tuning {
  Settings preferred;  // in order: a later one wins, and so does a DPU_OFFLOAD_UCX_ variable
  Settings fixed;      // on which the ends have agreed
};

Tuning tune(const Purpose& purpose, const Circumstances& here);

}  // namespace dpuo::ucx
