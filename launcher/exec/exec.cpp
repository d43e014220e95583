#include "launcher/exec/exec.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/sys/log.hpp"
#include "common/sys/signals.hpp"
#include "common/text/text.hpp"
#include "config/job/node_setup.hpp"
#include "config/job/run_request.hpp"
#include "config/job/variables.hpp"
#include "launcher/exec/attend.hpp"
#include "launcher/exec/copy.hpp"

namespace dpuo::launcher {
namespace {

std::string variable(const char* name) {
  return get_variable(name).value_or("");
}

uint32_t number_in(std::string_view text) {
  return static_cast<uint32_t>(parse_number(text).value_or(0));
}

JobRef own_job() {
  const std::string job = variable("SLURM_JOB_ID");
  if (number_in(job) == 0) {
    fail(Errc::invalid,
         "exec works in a Slurm job, as in `srun --dpu-offload dpu-offload exec -- uname -a`");
  }
  const std::string component = variable(kComponentVariable);
  return {number_in(component.starts_with(job + ":") ? component.substr(job.size() + 1) : job)};
}

Pair choose_pair(const JobRef& job, const std::string& name) {
  const std::string nodes =
      get_variable("SLURM_STEP_NODELIST").value_or(variable("SLURM_JOB_NODELIST"));
  const std::vector<Pair> pairs = ask_pairs({job, nodes, variable("SLURMD_NODENAME")});
  std::vector<std::string> names;
  for (const Pair& pair : pairs) {
    if (pair.dpu == (name.empty() ? variable(kDpuVariable) : name)) return pair;
    names.push_back(pair.dpu);
  }
  if (name.empty()) return nearest_pair(pairs, number_in(variable("SLURM_LOCALID")), own_cpus());
  fail(Errc::invalid, "this node has no DPU {}; it has {}", in_quotes(name), join(names, ", "));
}

bool same_file(int a, int b) {
  struct stat first {};
  struct stat second {};
  return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

Execute describe(const ExecOptions& options, const Pair& pair, const CallOpened& facts) {
  Execute request{.words = options.words,
                  .environment = named_variables(options.variables),
                  .place = own_place(),
                  .size = terminal_size()};
  // One pipe keeps the order of lines that go to one place anyway.
  if (same_file(STDOUT_FILENO, STDERR_FILENO)) request.wiring = Wiring::merged;
  if (options.terminal) request.wiring = Wiring::terminal;

  std::vector<std::string> names(kJobVariables.begin(), kJobVariables.end());
  names.insert(names.end(), kStepVariables.begin(), kStepVariables.end());
  names.insert(names.end(), kTaskVariables.begin(), kTaskVariables.end());
  if (options.terminal) names.emplace_back("TERM");
  if (variable(kDpuVariable) == pair.dpu) names.emplace_back(kRunPortVariable);
  add_unless_set(request.environment, named_variables(names));
  add_unless_set(request.environment, pair_variables(pair, facts));
  add_unless_set(request.environment, {{kSideVariable, "dpu"}});
  return request;
}

int exec_on(const ExecOptions& options, const JobRef& job, const Pair& pair) {
  // First, so that a task never takes two of the job's calls at a time.
  copy_to_dpu(job, pair.dpu, "", options.copies);
  Call call(job, pair.dpu, Purpose::exec);
  if (call.facts.folder_was_lost) tell_user(sformat("{}: {}", pair.dpu, kLostFolderNotice));
  const Attendant attendant(options.terminal);
  call.tell(describe(options, pair, call.facts));
  const Frame answer = call.listen();
  if (answer.type == Failure::kType) {
    tell_user(sformat("{}: {}", pair.dpu, answer.as<Failure>().message));
    return exit_code_of(answer.as<Failure>());
  }
  answer.expect(Started::kType);
  const Exited exited = attendant.attend(call);
  if (!exited.note.empty()) tell_user(sformat("{}: {}", pair.dpu, exited.note));
  if (WIFSIGNALED(exited.status)) die_of(WTERMSIG(exited.status));
  return exit_code_of(exited.status);
}

}  // namespace

int run_exec(const ExecOptions& options) {
  // Or a descriptor of the call would take the number of a closed stream.
  while (Fd filler{open("/dev/null", O_RDWR)}) {
    if (filler.get() > STDERR_FILENO) break;
    filler.release();
  }
  (void)signal(SIGCHLD, SIG_DFL);  // tar's status must not be thrown away
  std::string where;
  try {
    if (options.words.empty()) {
      fail(Errc::invalid, "give a command, as in `dpu-offload exec -- uname -a`");
    }
    named_variables(options.variables);
    const JobRef job = own_job();
    const Pair pair = choose_pair(job, options.dpu);
    where = pair.dpu + ": ";
    return exec_on(options, job, pair);
  } catch (const std::exception& error) {
    tell_user(where + error.what());
    return kCallFailed;
  }
}

}  // namespace dpuo::launcher
