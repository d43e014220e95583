#pragma once

#include "common/sys/settings.hpp"
#include "config/v1/endpoint_file.hpp"

// What the launcher leaves for the ranks of one node, in a folder that only root can write.
namespace dpuo {

inline constexpr const char* kStateFolder = "/run/dpu-offload";
inline constexpr const char* kJobsFolder = "/run/dpu-offload/jobs";

// The files of one instance's folder.
inline constexpr const char* kEndpointFileName = "endpoints.cfg";
inline constexpr const char* kNodeFileName = "node";          // a framed NodeSetup
inline constexpr const char* kSecretFileName = "secret";      // readable by the job's user alone
inline constexpr const char* kCardsFileName = "cards";        // the DPUs' `pci` keys, one a line
inline constexpr const char* kDeferredFileName = "deferred";  // if there, see StartDeferred

// In the job's folder, above its instances', if the site has one: a framed Profile.
inline constexpr const char* kProfileFileName = "profile";

// In the jobs' folder, since that is what containers mount.
inline constexpr const char* kStartSocket = "/run/dpu-offload/jobs/.start.sock";

// The daemons of a job that did not ask for offload start only when a rank sends this. The answer
// is Done once the folder's files are written, or a Failure.
struct StartDeferred {
  static constexpr uint16_t kType = 111;
  std::string folder;
  void fields(auto& io) { io(folder); }
};

struct NodeDpu {
  DpuEndpoint endpoint;
  std::vector<uint32_t> near_cpus;  // empty where its place is unknown
  void fields(auto& io) { io(endpoint, near_cpus); }
};

struct NodeSetup {
  static constexpr uint16_t kType = 110;
  std::string host;
  std::string service;  // empty: the built-in one
  std::vector<NodeDpu> dpus;
  Settings ucx;
  void fields(auto& io) { io(host, service, dpus, ucx); }
};

struct ServiceProcess {
  const DpuEndpoint* dpu = nullptr;
  uint32_t index = 0;
};

// Ranks take turns over the DPUs near their CPUs (all DPUs if none is near), and then over each
// DPU's processes.
ServiceProcess choose_process(const NodeSetup& node, uint32_t local_rank,
                              const std::vector<uint32_t>& rank_cpus);

// The CPUs that this thread may run on.
std::vector<uint32_t> own_cpus();

}  // namespace dpuo
