#pragma once

#include "client/mpi/core/dpu.hpp"
#include "client/session/session.hpp"

namespace dpuo::mpi {

// The DPU port of a rank's session with its daemon.
class SessionDpu final : public Dpu {
 public:
  // If it `confirms`, each run is followed by a tiny one in which receivers answer their senders.
  SessionDpu(client::Session& session, bool confirms) : session_(session), confirms_(confirms) {}

  RunPtr start(const Work& work) override;
  client::Group make_group(std::vector<uint32_t> members, uint64_t tag) override {
    return session_.make_group(std::move(members), tag);
  }
  void forget(const client::Group& group) override { session_.forget_group(group); }
  void progress() override { session_.progress(); }
  void give_up(const std::string& cause) override { session_.give_up(cause); }

  [[nodiscard]] const Error* failure() const override {
    return session_.failed() ? &session_.failure() : nullptr;
  }
  [[nodiscard]] Reach reach() const override {
    return {session_.has_direct_path(), session_.memory().may_reach_devices()};
  }

 private:
  client::RequestPtr post(const Work& work);

  client::Session& session_;
  bool confirms_;
  std::array<char, 2> token_{};  // what confirmations send and receive
};

}  // namespace dpuo::mpi
