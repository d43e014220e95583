#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "common/sys/process.hpp"
#include "common/sys/version.hpp"
#include "common/text/text.hpp"
#include "config/job/node_setup.hpp"
#include "config/job/variables.hpp"
#include "launcher/cli/commands.hpp"
#include "launcher/cli/json.hpp"

namespace dpuo::launcher {

int show_container_mounts(bool json) {
  const std::string libraries = sformat("{}/{}", program_prefix(), library_folder());
  // The jobs folder alone: the launcher's socket for root has no business in a container.
  std::vector<std::string> paths{kJobsFolder, parent_folder(preload_path(program_prefix()))};
  for (const std::string& name : list_folder(libraries)) {
    if (name.starts_with("libdpu_offload.so.")) paths.push_back(sformat("{}/{}", libraries, name));
  }
  json ? print_json("mounts", paths) : print(join(paths, "\n") + "\n");
  return 0;
}

}  // namespace dpuo::launcher
