#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/site/site_writer.hpp"

// The subcommands of `dpu-offload`. Each throws, or returns the exit status.
namespace dpuo::launcher {

int check_config(const std::string& path);
int resolve_host(const std::string& path, const std::string& host, bool json);
int import_config(const std::string& path);

int make_key(const std::string& path);
int derive_key(const std::string& master_path, const std::string& host);

int init_site(const NodesTable& nodes, const std::string& folder);

int show_status(const std::string& hosts, bool json);
// Without `local`, a running job's logs are fetched from its nodes if this node has none.
int show_logs(uint32_t job, bool local, bool json);
// Without files, the records of `hosts`, or else of this host.
int show_usage(std::vector<std::string> files, const std::string& hosts, bool json);
int show_container_mounts(bool json);

struct DoctorOptions {
  std::string config_path;  // empty: as the plugstack line says
  std::string hosts;        // empty: this one
  bool brief = false;
  bool json = false;
  uint32_t timeout_s = 30;
  std::optional<uint32_t> partner;  // as one of two doctors: see Trial
};
int run_doctor(const DoctorOptions& options);

// Without Slurm:
int run_with_offload(const std::string& options, const std::vector<std::string>& command);

struct HandOptions {
  std::string file;   // empty: as the variables say
  std::string hosts;  // empty: all of the file's
  std::string daemon = "dpu-offload-daemon";
  bool json = false;
};
int start_by_hand(const HandOptions& options);
int stop_by_hand(const HandOptions& options);
int status_by_hand(const HandOptions& options);

}  // namespace dpuo::launcher
