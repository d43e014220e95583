#include <sys/resource.h>

#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "common/text/text.hpp"
#include "launcher/doctor/checks.hpp"
#include "launcher/doctor/slurm_files.hpp"
#include "launcher/host/locality.hpp"
#include "launcher/host/slurm_state.hpp"

namespace dpuo::launcher {
namespace {

// "4: ACTIVE" gives "ACTIVE".
std::string port_value(const std::string& path) {
  const std::string text = read_file(path, size_t{1} << 16);
  return std::string(trim(std::string_view(text).substr(text.find(':') + 1)));
}

}  // namespace

void check_bluefields(Findings& findings, const SiteNode& node, const std::string& topology_file) {
  findings.attempt("bluefield", "Compare the site config's pci keys with `lspci -D`.", [&] {
    const std::vector<PciFunction> functions = pci_functions(topology_file);
    bool any = false;
    for (const PciFunction& function : functions) {
      if (function.bluefield.empty()) continue;
      any = true;
      const std::string place = function.numa_node < 0
                                    ? "no single NUMA node"
                                    : sformat("NUMA node {}", function.numa_node);
      findings.ok("bluefield",
                  sformat("{} at {}, {}", function.bluefield, function.address, place));
    }
    const bool placed = !cpus_near_dpus(node, functions).empty();
    if (!any) {
      findings.warn("bluefield", "no BlueField is on this host's PCI bus",
                    "If there should be one, look for it with `lspci -d 15b3:`.");
    } else if (!placed && node.dpus.size() > 1) {
      findings.warn("bluefield", "the cards cannot be matched to this host's DPUs",
                    "Give the DPUs pci keys, so that each rank uses the nearest.");
    }
  });
}

bool check_rdma(Findings& findings, const std::string& folder) {
  const std::vector<std::string> devices = list_folder(folder);
  if (devices.empty()) {
    findings.warn("rdma", "there is no RDMA device, so transfers may cost the ranks CPU time",
                  "Install rdma-core or DOCA, and load mlx5_ib.");
    return false;
  }
  findings.attempt("rdma", "Look at the devices with `ibv_devinfo`.", [&] {
    std::vector<std::string> ports;
    bool any_active = false;
    for (const std::string& device : devices) {
      for (const std::string& port : list_folder(sformat("{}/{}/ports", folder, device))) {
        const std::string place = sformat("{}/{}/ports/{}/", folder, device, port);
        const std::string state = port_value(place + "state");
        any_active = any_active || state == "ACTIVE";
        ports.push_back(
            sformat("{}:{} is {} ({})", device, port, state, port_value(place + "link_layer")));
      }
    }
    if (any_active) {
      findings.ok("rdma", join(ports, ", "));
    } else {
      findings.fail("rdma", "no port is active: " + join(ports, ", "),
                    "Check the cable and the switch; on InfiniBand, also the subnet manager.");
    }
  });
  return true;
}

void judge_memlock(Findings& findings, const rlimit& of_slurmd, bool propagated, bool has_rdma) {
  // A task inherits slurmd's soft limit. Propagation replaces that, up to the hard one.
  const rlim_t most = propagated ? of_slurmd.rlim_max : of_slurmd.rlim_cur;
  const std::string advice =
      "Set LimitMEMLOCK=infinity for slurmd.service, and PropagateResourceLimitsExcept=MEMLOCK.";
  if (most != RLIM_INFINITY) {
    const std::string text = sformat("ranks may lock {} {}, and RDMA locks every buffer",
                                     propagated ? "at most" : "only", format_bytes(most));
    has_rdma ? findings.fail("memlock", text, advice) : findings.warn("memlock", text, advice);
  } else if (propagated) {
    findings.warn("memlock", "ranks get the limit of the shell that submits them, which may be low",
                  "Set PropagateResourceLimitsExcept=MEMLOCK in slurm.conf.");
  } else {
    findings.ok("memlock", "unlimited for ranks");
  }
}

void check_memlock(Findings& findings, bool has_rdma) {
  const pid_t slurmd = slurmd_pid();
  rlimit limit{};
  if (slurmd == 0 || prlimit(slurmd, RLIMIT_MEMLOCK, nullptr, &limit) != 0) {
    findings.skip("memlock", slurmd == 0 ? "ranks inherit it from slurmd, which does not run"
                                         : "only root can read slurmd's limit");
    return;
  }
  findings.attempt("memlock", "Set SLURM_CONF to slurm.conf's path.", [&] {
    judge_memlock(findings, limit, propagates_memlock(find_slurm_conf()), has_rdma);
  });
}

}  // namespace dpuo::launcher
