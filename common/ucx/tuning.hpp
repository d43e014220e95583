#pragma once

#include <optional>

#include "common/sys/settings.hpp"
#include "common/ucx/adapters.hpp"

// Our settings for a context on the network. They follow the transports that it will use.
namespace dpuo::ucx {

// What a context is for.
struct Purpose {
  std::optional<OwnDpu> rank_of;  // none in a daemon
  size_t endpoints = 1;           // about how many it will have
  bool imports_memory = false;    // see Import
};

struct Circumstances {
  std::string net_devices = "all";  // these two as the site, the job or our default has them
  std::string tls = "all";
  Adapters adapters;
  unsigned ucx_minor = 0;
  bool hears_of_munmap = true;
  uint64_t memlock = UINT64_MAX;
};

struct Tuning {
  bool uses_rdma = false;
  Settings settings;                       // the site's own win over these
  std::optional<std::string> net_devices;  // a part of those that were allowed
};

Tuning tune(const Purpose& purpose, const Circumstances& here);

}  // namespace dpuo::ucx
