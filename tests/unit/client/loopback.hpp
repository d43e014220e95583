#pragma once

#include <gtest/gtest.h>
#include <sys/types.h>

#include <dpu_offload.hpp>
#include <functional>
#include <string>
#include <vector>

namespace dpuo::test {

using dpu_offload::Context;
using dpu_offload::Group;
using dpu_offload::Request;

// Real daemons "bf0", "bf1"... on loopback, with the smallest pool. Ranks are threads of the test,
// and rank r uses daemon r % count. A UCX warning, here or in a daemon, fails the test.
class Loopback : public testing::Test {
 public:
  ~Loopback() override;

 protected:
  struct Daemon {
    pid_t pid = 0;
    uint16_t port = 0;
    std::string log;
  };

  Loopback();

  // `command` starts a daemon.
  void start(size_t count, const std::vector<std::string>& command = {DPUO_DAEMON_PATH});
  // Runs a program to its end. An exception from a rank fails the test.
  static void run(uint32_t size, const std::function<void(const Context&, const Group&)>& rank);
  // The same, for ranks that call dpuo_init() themselves.
  static void spawn(uint32_t size, const std::function<void(const dpuo_bootstrap&)>& rank);
  // Returns once the signal has taken effect, with the status that waitpid() gives.
  int signal(size_t daemon, int number);
  // A line of /proc/PID/status, such as "VmRSS", in bytes.
  [[nodiscard]] uint64_t memory_of(size_t daemon, const std::string& field) const;

  std::string folder_;
  std::vector<Daemon> daemons_;
};

// The error that `call` throws, as "status: text".
std::string error_of(const std::function<void()>& call);

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace dpuo::test
