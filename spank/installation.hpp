#pragma once

#include "launcher/protocol/plugin_arguments.hpp"
#include "launcher/protocol/plugin_messages.hpp"
#include "spank/slurm.hpp"

// What the administrator has set up: the plugstack line and the tree that the plugin lies in.
namespace dpuo::spank {

// slurmstepd must not be held up for as long as Slurm's MessageTimeout.
inline constexpr std::chrono::seconds kStepPatience{4};

launcher::PluginArguments plugin_arguments(const Call& call);

std::string install_prefix();

// Before a process's first request, so that the launcher is of the plugin's own release.
void update_launcher();

Frame tell_launcher(const Frame& request, Deadline deadline);

// What the prolog and a step fill in alike. `option` is the user's text.
launcher::Step describe_step(const Call& call, launcher::Caller caller,
                             const std::optional<std::string>& option);

}  // namespace dpuo::spank
