#pragma once

#include <array>
#include <mutex>

#include "client/policy/route.hpp"
#include "client/session/session.hpp"
#include "client/ucc/loader.hpp"

namespace dpuo::ucc {

// UCC's own code.
inline const Functions* own = nullptr;

class Request;

// Offload for one UCC context: a session of the ranks of its out-of-band allgather.
class Context {
 public:
  // Collective. Null, on all ranks, if they run on the hosts. Throws on all if that is not allowed.
  static std::shared_ptr<Context> attach(const Oob& oob, void* handle, bool for_open_mpi);

  // Collective, as the context ends: prints the report if that is wanted.
  void report();
  void count(Kind kind, bool on_dpu) { ++counts_.at(static_cast<size_t>(kind))[on_dpu ? 1 : 0]; }

  // Completes the request in a later progress().
  void watch(std::shared_ptr<Request> request);
  void progress();

  // Tells the user, once, and gives the status for the caller. Ends an MPI program instead.
  Status fail_with(const std::string& cause);

  void* handle = nullptr;
  policy::Rules rules;
  std::unique_ptr<client::Session> session;

 private:
  static constexpr size_t kKinds = 32;

  Oob oob_{};
  bool for_open_mpi_ = false;
  bool reports_ = false;
  std::atomic<bool> has_told_ = false;
  std::array<std::array<std::atomic<uint64_t>, 2>, kKinds> counts_{};  // in UCC, and on the DPU

  std::mutex mutex_;
  std::vector<std::shared_ptr<Request>> running_;
};

// Open MPI ignores the status of a non-blocking collective, and after any other error goes on
// with another component on that rank alone. So under it, an error must end the job.
[[noreturn]] void end_open_mpi_job();

}  // namespace dpuo::ucc
