#include "spank/refusal.hpp"

#include <sys/mman.h>

#include <atomic>

#include "common/sys/last_words.hpp"
#include "common/sys/log.hpp"
#include "common/sys/socket.hpp"

namespace dpuo::spank {
namespace {

// Shared by the tasks until they exec. If it cannot be, each task speaks for itself.
std::atomic<uint32_t> own_failures{0};
std::atomic<uint32_t>* failed_tasks = &own_failures;

// A bad request is the user's to mend, and its text already says how.
std::string advice(const Failure& failure, const std::string& host) {
  if (failure.code == Errc::invalid || failure.code == Errc::busy) return "";
  return sformat(
      "\nAsk an administrator to run `dpu-offload doctor` on {}, or use --dpu-offload=mode=prefer.",
      host);
}

}  // namespace

void start_counting_failures() {
  void* page = mmap(nullptr, sizeof *failed_tasks, PROT_READ | PROT_WRITE,
                    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page != MAP_FAILED) failed_tasks = new (page) std::atomic<uint32_t>(0);
}

bool is_first_to_fail() {
  return failed_tasks->fetch_add(1) == 0;
}

void refuse_task(const Call& call, const Failure& failure) {
  const bool speaks = is_first_to_fail();
  const std::string host = host_name();
  if (speaks) tell_user(sformat("{}: {}.{}", host, failure.message, advice(failure, host)));
  const auto step = call.item<uint32_t>(S_JOB_STEPID);
  if (is_batch_step(step)) return;
  let_srun_read();  // in every task, since --kill-on-bad-exit acts on the first to end
  if (speaks && *failed_tasks < tasks_of_step(call)) kill_step(leading_job(call), step);
}

}  // namespace dpuo::spank
