#include "spank/slurm.hpp"

#include <slurm/slurm.h>

#include <algorithm>
#include <csignal>
#include <memory>

#include "common/sys/file.hpp"
#include "common/sys/process.hpp"
#include "common/text/text.hpp"

namespace dpuo::spank {
namespace {

// Not function pointers: those are bound at load time, and doctor loads the plugin without Slurm.
struct Free {
  void operator()(job_info_msg_t* jobs) const { slurm_free_job_info_msg(jobs); }
  void operator()(slurm_step_layout_t* layout) const { slurm_job_step_layout_free(layout); }
};

slurm_step_id_t step_id(uint32_t job, uint32_t step) {
  slurm_step_id_t id{};
  id.job_id = job;
  id.step_id = step;
  id.step_het_comp = NO_VAL;
  return id;
}

std::unique_ptr<job_info_msg_t, Free> load_job(uint32_t job) {
  job_info_msg_t* raw = nullptr;
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0)
  const int status = slurm_load_job(&raw, step_id(job, NO_VAL), SHOW_ALL | SHOW_LOCAL);
#else
  const int status = slurm_load_job(&raw, job, SHOW_ALL | SHOW_LOCAL);
#endif
  if (status != SLURM_SUCCESS) {
    fail(Errc::system, "Slurm cannot tell of job {}: {}", job, slurm_strerror(errno));
  }
  return std::unique_ptr<job_info_msg_t, Free>(raw);
}

uint64_t number_in(const Call& call, const char* variable, uint64_t otherwise) {
  return parse_number(call.variable(variable).value_or("")).value_or(otherwise);
}

}  // namespace

std::optional<std::string> Call::variable(const std::string& name) const {
  const std::string start = name + "=";
  for (char** entry = item<char**>(S_JOB_ENV); entry != nullptr && *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with(start)) return *entry + start.size();
  }
  return std::nullopt;
}

Settings Call::environment() const {
  return environment_of(item<char**>(S_JOB_ENV));
}

void Call::set_variable(const std::string& name, const std::string& value) const {
  const spank_err_t status = spank_setenv(spank, name.c_str(), value.c_str(), 1);
  if (status != ESPANK_SUCCESS)
    fail(Errc::system, "cannot set {}: {}", name, spank_strerror(status));
}

void Call::unset_variable(const std::string& name) const {
  spank_unsetenv(spank, name.c_str());
}

std::vector<uint32_t> Call::groups() const {
  gid_t* list = nullptr;
  int count = 0;
  if (spank_get_item(spank, S_JOB_SUPPLEMENTARY_GIDS, &list, &count) != ESPANK_SUCCESS) {
    fail(Errc::system, "Slurm does not tell the user's groups");
  }
  return {list, list + count};
}

std::string Call::program_name() const {
  int count = 0;
  char** words = nullptr;
  if (spank_get_item(spank, S_JOB_ARGV, &count, &words) != ESPANK_SUCCESS || count < 1 ||
      words == nullptr || words[0] == nullptr) {
    return "";
  }
  return std::string(file_name(words[0]));
}

bool is_batch_step(uint32_t step) {
  return step == SLURM_BATCH_SCRIPT || step == SLURM_INTERACTIVE_STEP;
}

bool is_extern_step(uint32_t step) {
  return step == SLURM_EXTERN_CONT;
}

bool is_open_mpi_proxy(const std::string& program) {
  return program == "orted" || program == "prted";
}

bool is_rsh_server(const std::string& program) {
  return program == "dpu-offload-rsh";
}

uint64_t tasks_of_step(const Call& call) {
  return number_in(call, "SLURM_STEP_NUM_TASKS", UINT64_MAX);
}

// The variable is slurmstepd's, and the task is the user's by now.
uint32_t leading_job(const Call& call) {
  return static_cast<uint32_t>(number_in(call, "SLURM_JOB_ID", call.item<uint32_t>(S_JOB_ID)));
}

JobFacts load_job_facts(uint32_t job) {
  const auto answer = load_job(job);
  // The id of an array's or a heterogeneous job's leader brings the other parts along.
  for (const slurm_job_info_t& part : std::span(answer->job_array, answer->record_count)) {
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(25, 11, 0)
    const uint32_t id = part.step_id.job_id;
#else
    const uint32_t id = part.job_id;
#endif
    if (id == job && part.partition != nullptr && part.nodes != nullptr) {
      return {part.partition, part.nodes};
    }
  }
  fail(Errc::not_found, "Slurm does not list job {} as running", job);
}

bool is_completing(uint32_t job) {
  const auto answer = load_job(job);
  return std::ranges::any_of(
      std::span(answer->job_array, answer->record_count),
      [](const slurm_job_info_t& part) { return (part.job_state & JOB_COMPLETING) != 0; });
}

std::string load_step_nodes(uint32_t job, uint32_t step) {
  slurm_step_id_t id = step_id(job, step);
  const std::unique_ptr<slurm_step_layout_t, Free> layout(slurm_job_step_layout_get(&id));
  if (!layout || layout->node_list == nullptr) {
    fail(Errc::system, "Slurm cannot tell of step {}.{}: {}", job, step, slurm_strerror(errno));
  }
  return layout->node_list;
}

void kill_step(uint32_t job, uint32_t step) {
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(25, 11, 0)
  slurm_step_id_t id = step_id(job, step);
  slurm_kill_job_step(&id, SIGKILL, 0);
#elif SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0)
  slurm_kill_job_step(job, step, SIGKILL, 0);
#else
  slurm_kill_job_step(job, step, SIGKILL);
#endif
}

}  // namespace dpuo::spank
