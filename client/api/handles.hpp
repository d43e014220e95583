#pragma once

#include <dpu_offload.h>

#include <functional>

#include "client/session/pmix.hpp"
#include "client/session/session.hpp"

// What the C API's handles point to.

namespace dpuo::client {

// Numbers the messages in one direction of a group. Persistent requests may outlive the group.
struct MessageCounts {
  std::mutex mutex;
  std::unordered_map<uint64_t, uint64_t> by_peer_and_tag;
};

}  // namespace dpuo::client

struct dpuo_group {
  dpuo_group(dpuo_context& owner, dpuo::client::Group members)
      : context(owner), group(std::move(members)) {}

  dpuo_context& context;
  dpuo::client::Group group;
  std::atomic<uint64_t> next_sequence = 0;
  std::shared_ptr<dpuo::client::MessageCounts> sent =
      std::make_shared<dpuo::client::MessageCounts>();
  std::shared_ptr<dpuo::client::MessageCounts> received =
      std::make_shared<dpuo::client::MessageCounts>();
};

struct dpuo_request {
  explicit dpuo_request(dpuo_context& owner) : context(owner) {}

  [[nodiscard]] bool is_pending() const { return run && run->pending(); }
  // Sets the last error if it is one.
  [[nodiscard]] dpuo_status status() const;

  dpuo_context& context;
  dpuo::client::RequestPtr run;  // the latest
  uint64_t capacity = 0;         // of a receive
  // Only a persistent request keeps these.
  std::unique_ptr<dpuo::client::Prepared> prepared;
  std::function<dpuo::client::RequestPtr(dpuo::client::Prepared&)> start;
};

// Owns the groups and requests until the program frees them.
struct dpuo_context {
 public:
  dpuo_context(std::unique_ptr<dpuo::client::Pmix> pmix_client, const dpuo_bootstrap& bootstrap);

  dpuo_group* make_group(std::vector<uint32_t> members, std::optional<uint64_t> tag);
  void free_group(dpuo_group* group);
  [[nodiscard]] dpuo_group* world() const { return world_; }

  dpuo_request* keep(std::unique_ptr<dpuo_request> request);
  void free_request(dpuo_request* request);

  const std::unique_ptr<dpuo::client::Pmix> pmix;
  dpuo::client::Session session;

 private:
  std::mutex mutex_;
  std::unordered_map<dpuo_group*, std::unique_ptr<dpuo_group>> groups_;
  std::unordered_map<dpuo_request*, std::unique_ptr<dpuo_request>> requests_;
  dpuo_group* world_ = nullptr;
};
