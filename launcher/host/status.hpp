#pragma once

#include "launcher/protocol/agent_messages.hpp"

// What any user may ask of the launcher. It knows the user by the socket's credentials.
namespace dpuo::launcher {

inline constexpr const char* kQuerySocket = "/run/dpu-offload/query.sock";

// Also brings the jobs' log files up to date. The answer is Status.
struct StatusQuery {
  static constexpr uint16_t kType = 130;
  void fields(auto& /*io*/) {}
};

struct InstanceStatus {
  std::string node;
  std::string dpu;
  uint32_t job = 0;
  std::string user;
  std::string service;
  std::string state;
  std::string trouble;
  std::vector<int32_t> pids;
  Usage usage;
  uint64_t memory_bytes = 0;
  void fields(auto& io) {
    io(node, dpu, job, user, service, state, trouble, pids, usage, memory_bytes);
  }
};

struct Status {
  static constexpr uint16_t kType = 131;
  std::vector<InstanceStatus> instances;
  void fields(auto& io) { io(instances); }
};

// The asking side. A host that has no launcher has no instances.
Status ask_status();

struct JobTable;

// Root sees every job, and anybody else their own.
Status collect_status(JobTable& table, uint32_t asker);

}  // namespace dpuo::launcher
