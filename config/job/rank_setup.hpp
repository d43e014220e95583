#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/sys/settings.hpp"
#include "common/ucx/adapters.hpp"
#include "config/job/options.hpp"
#include "config/job/profile.hpp"
#include "config/job/variables.hpp"

// What a rank, or a daemon started by hand, learns from its environment and the files named there.
namespace dpuo {

// The job's settings, with `mode` and `min_size` always set. Nothing if offload is off.
std::optional<Options> rank_options();

// The site's profile, sorted by kind and size; empty without one. It needs no daemon. Each node
// reads a file of its own, so the ranks of a job may get different ones.
Profile rank_profile();

struct RankEndpoint {
  std::string host;  // this node's name
  std::string dpu;
  std::string address;
  uint16_t port = 0;
  uint32_t process = 0;  // index of the service process on its DPU
  std::string secret;
  Settings ucx;
  ucx::OwnDpu card;
};

// The service process of the rank with this index on its node. If there is none, throws an Error
// whose text is fit for the user: it names the node, the DPU and the cause.
RankEndpoint find_rank_endpoint(uint32_t local_rank);

// The index on its node that the process manager's variables give this process, if any do.
std::optional<uint32_t> local_rank_from_environment();

// The endpoint file that the variables name, if any.
std::optional<std::string> endpoint_file_from_environment();

// Without Slurm, the secret is the user's key file: DPU_OFFLOAD_KEY_FILE, by default
// ~/.config/dpu-offload/key.
std::string user_key_path();
std::string read_user_key();

}  // namespace dpuo
