#include "spank/task_environment.hpp"

#include "common/sys/file.hpp"
#include "config/job/variables.hpp"
#include "launcher/protocol/rank_variables.hpp"
#include "spank/installation.hpp"
#include "spank/option.hpp"

namespace dpuo::spank {
namespace {

constexpr const char* kPreloadVariable = "LD_PRELOAD";

void preload_interposer(const Call& call) {
  const std::string library = preload_path(install_prefix());
  if (!file_exists(library)) fail(Errc::not_found, "the MPI interposer, {}, is missing", library);
  call.set_variable(kPreloadVariable, with_preload(call.variable(kPreloadVariable).value_or(""),
                                                   preload_entry(install_prefix())));
  if (!step_option(call)) call.set_variable(kByDefaultVariable, "1");
}

}  // namespace

bool wants_interposer(const Options& options) {
  return (options.mpi || options.ucc) &&
         (options.service.empty() || options.service == kBuiltinService);
}

void clear_environment(const Call& call) {
  if (call.variable(kFileVariable).value_or("").starts_with(kJobsFolder)) {
    for (const char* name :
         {kFileVariable, kSecondFileVariable, kDpuListVariable, kAddressVariable, kPortVariable}) {
      call.unset_variable(name);
    }
  }
  call.unset_variable(kOptionsVariable);
  call.unset_variable(kByDefaultVariable);
  call.unset_variable(kBuiltinMinSizeVariable);
  call.unset_variable(kUnavailableVariable);

  const std::string preload = call.variable(kPreloadVariable).value_or("");
  const std::string others = without_preload(preload);
  if (others == preload) return;
  call.unset_variable(kPreloadVariable);
  if (!others.empty()) call.set_variable(kPreloadVariable, others);
}

void name_component(const Call& call) {
  const auto own = call.item<uint32_t>(S_JOB_ID);
  const uint32_t leader = leading_job(call);
  call.unset_variable(kComponentVariable);
  if (leader != own) call.set_variable(kComponentVariable, sformat("{}:{}", leader, own));
}

void set_rank_environment(const Call& call, const launcher::Decision& decision,
                          const std::optional<launcher::Daemons>& daemons) {
  const auto set_all = [&](const Settings& variables) {
    for (const auto& variable : variables) call.set_variable(variable.first, variable.second);
  };
  set_all(launcher::step_variables(decision));
  if (daemons) {
    const auto local_rank = static_cast<uint32_t>(call.item<int>(S_TASK_ID));
    set_all(launcher::rank_variables(*daemons, local_rank, own_cpus()));
  }
  if (wants_interposer(parse_options(decision.options))) preload_interposer(call);
}

void set_advice_environment(const Call& call, const Options& options, bool min_size_is_builtin) {
  call.set_variable(kOptionsVariable, to_string(options));
  if (min_size_is_builtin) call.set_variable(kBuiltinMinSizeVariable, "1");
  preload_interposer(call);
}

void set_fallback_environment(const Call& call, const Options& options, const std::string& reason) {
  call.set_variable(kUnavailableVariable, reason);
  call.set_variable(kOptionsVariable, to_string(options));
  if (wants_interposer(options)) preload_interposer(call);
}

}  // namespace dpuo::spank
