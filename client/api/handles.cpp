#include "client/api/handles.hpp"

#include <numeric>

#include "client/api/boundary.hpp"

dpuo_status dpuo_request::status() const {
  using State = dpuo::client::Request::State;
  const State state = run ? run->state.load() : State::done;
  if (state == State::pending) return DPUO_IN_PROGRESS;
  if (state == State::lost) return dpuo::client::report(context.session.failure());
  if (!run || run->length <= capacity) return DPUO_OK;
  return dpuo::client::report(
      DPUO_ERR_TRUNCATED,
      dpuo::sformat("a message of {} bytes came for a buffer of {}", run->length, capacity)
          .c_str());
}

dpuo_context::dpuo_context(std::unique_ptr<dpuo::client::Pmix> pmix_client,
                           const dpuo_bootstrap& bootstrap)
    : pmix(std::move(pmix_client)), session(bootstrap) {
  std::vector<uint32_t> all(bootstrap.size);
  std::iota(all.begin(), all.end(), 0);
  world_ = make_group(std::move(all), std::nullopt);
}

dpuo_group* dpuo_context::make_group(std::vector<uint32_t> members, std::optional<uint64_t> tag) {
  auto group = std::make_unique<dpuo_group>(*this, session.make_group(std::move(members), tag));
  const std::lock_guard lock(mutex_);
  return groups_.emplace(group.get(), std::move(group)).first->first;
}

void dpuo_context::free_group(dpuo_group* group) {
  if (group == world_) return;
  session.forget_group(group->group);
  const std::lock_guard lock(mutex_);
  groups_.erase(group);
}

dpuo_request* dpuo_context::keep(std::unique_ptr<dpuo_request> request) {
  const std::lock_guard lock(mutex_);
  return requests_.emplace(request.get(), std::move(request)).first->first;
}

void dpuo_context::free_request(dpuo_request* request) {
  const std::lock_guard lock(mutex_);
  requests_.erase(request);
}
