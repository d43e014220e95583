#include "spank/installation.hpp"

#include <dlfcn.h>

#include <cstdlib>

#include "common/sys/file.hpp"
#include "common/text/text.hpp"
#include "launcher/protocol/ask_launcher.hpp"

namespace dpuo::spank {
namespace {

constexpr const char* kLauncherProgram = "/bin/dpu-offload";

}  // namespace

launcher::PluginArguments plugin_arguments(const Call& call) {
  return launcher::parse_plugin_arguments({call.arguments.begin(), call.arguments.end()});
}

std::string install_prefix() {
  Dl_info self{};
  std::array<char, PATH_MAX> path{};
  if (dladdr(reinterpret_cast<void*>(&install_prefix), &self) == 0 ||
      realpath(self.dli_fname, path.data()) == nullptr) {
    fail(Errc::system, "the plugin cannot find its own file");
  }
  // PREFIX/lib/slurm/spank_dpu_offload.so
  return parent_folder(parent_folder(parent_folder(path.data())));
}

void update_launcher() {
  launcher::replace_other_launcher(install_prefix() + kLauncherProgram);
}

Frame tell_launcher(const Frame& request, Deadline deadline) {
  return launcher::ask_launcher(install_prefix() + kLauncherProgram, request, deadline);
}

launcher::Step describe_step(const Call& call, launcher::Caller caller,
                             const std::optional<std::string>& option) {
  const launcher::PluginArguments arguments = plugin_arguments(call);
  if (!arguments.error.empty()) throw Error(Errc::system, arguments.error);
  return {.config_path = arguments.config_path,
          .slurm_conf = get_variable("SLURM_CONF").value_or(""),
          .caller = caller,
          .job = call.item<uint32_t>(S_JOB_ID),
          .uid = call.item<uid_t>(S_JOB_UID),
          .gid = call.item<gid_t>(S_JOB_GID),
          .options = option.value_or(arguments.default_options),
          .asked = option.has_value()};
}

}  // namespace dpuo::spank
