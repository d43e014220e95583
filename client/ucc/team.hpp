#pragma once

#include "client/ucc/context.hpp"

namespace dpuo::ucc {

// What we know of a UCC team. Its parameters need not say who its members are, so they tell each
// other, in an allgather of UCC's that is the last part of the team's creation.
class Team {
 public:
  Team(std::shared_ptr<Context> owner, void* handle, uint32_t size);
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  // Once UCC has made the team, call it until it is no longer in progress.
  Status meet();

  // False until then, and for a team whose UCC has no allgather.
  [[nodiscard]] bool is_known() const { return placement_.has_value(); }
  [[nodiscard]] const policy::Placement& placement() const { return placement_.value(); }

  const std::shared_ptr<Context> context;
  client::Group group;
  std::atomic<uint64_t> next_sequence = 0;

 private:
  struct Member {
    uint64_t rank = 0;  // in the context
    uint64_t nonce = 0;
  };

  void learn_members();

  void* handle_;
  Member own_;
  std::vector<Member> members_;
  RequestHead* meeting_ = nullptr;
  bool has_met_ = false;
  std::optional<policy::Placement> placement_;
};

// 0 if the parameters do not tell.
uint32_t size_of(const TeamParams& params);

}  // namespace dpuo::ucc
