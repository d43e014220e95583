#pragma once

#include "common/sys/fd.hpp"
#include "launcher/protocol/call_messages.hpp"
#include "launcher/protocol/runner_messages.hpp"

// The host's end of a call, in a process of the user's.
namespace dpuo::launcher {

// The exit code for a failure that is not the program's own, as env(1) and timeout(1) have it.
inline constexpr int kCallFailed = 125;

struct Call {
  Call(const JobRef& job, const std::string& dpu, Purpose purpose);

  // A runner that has gone is noticed when reading.
  void tell(const auto& message) const noexcept {
    try {
      send_message(control.get(), message, std::chrono::seconds(10));
    } catch (const std::exception&) {
      return;
    }
  }
  // Waits until the runner speaks or the call ends, which it does with the DPU or the launcher.
  [[nodiscard]] Frame listen() const;

  CallOpened facts;
  Fd control;
  Fd input;
  Fd output;
  Fd errors;
};

[[noreturn]] void fail_lost_call();

inline constexpr const char* kLostFolderNotice =
    "the job's folder has been lost, as when the DPU or its agent restarts. It starts empty again";

std::vector<Pair> ask_pairs(const AskPairs& request);

// The one whose daemons a rank with these CPUs would use.
const Pair& nearest_pair(const std::vector<Pair>& pairs, uint32_t local_rank,
                         const std::vector<uint32_t>& cpus);

// What both sides get, but for DPU_OFFLOAD_SIDE.
Settings pair_variables(const Pair& pair, const CallOpened& facts);

// As a shell gives it: for a wait status, and for a runner's refusal to start a program.
int exit_code_of(int status);
int exit_code_of(const Failure& refusal);

}  // namespace dpuo::launcher
