#pragma once

#include "common/sys/fd.hpp"
#include "launcher/host/job_table.hpp"
#include "launcher/host/thread_group.hpp"

// Each reads one request from a connection and answers it.
namespace dpuo::launcher {

// What the requests that one user has under way share.
struct User {
  explicit User(uint32_t id) : uid(id) {}

  uint32_t uid;
  ThreadGroup requests;
  std::mutex refreshing;
  Clock::time_point refresh_began;
};

void serve_plugin(JobTable& table, const Fd& connection);
void serve_user(JobTable& table, const Fd& connection, User& user);

}  // namespace dpuo::launcher
