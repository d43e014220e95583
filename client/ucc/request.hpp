#pragma once

#include "client/ucc/arguments.hpp"

namespace dpuo::ucc {

// A collective that the DPU runs, as the caller's ucc_coll_req_h.
class Request : public std::enable_shared_from_this<Request> {
 public:
  Request(Team& team, uint64_t sequence, const CollArgs& args, Offload offload);
  ~Request();
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  // Makes UCC's part, if there is one.
  Status init_small_blocks(void* team_handle);
  Status post();

  // Ends the session if the caller's time-out has passed: a DPU cannot give up one collective.
  void keep_time();
  // Once neither the DPU nor UCC touches the buffers.
  [[nodiscard]] bool has_ended() const;
  // Sets the status, and runs the caller's callback, which may finalize the request.
  void complete();

  RequestHead head;
  const std::shared_ptr<Context> context;

 private:
  Kind kind_;
  OperationId id_;
  bool is_persistent_;
  std::optional<std::chrono::duration<double>> timeout_;
  Clock::time_point posted_;
  bool timed_out_ = false;
  Callback callback_;
  std::unique_ptr<SmallBlocks> small_blocks_;
  std::unique_ptr<client::Prepared> prepared_;
  client::RequestPtr on_dpu_;
  RequestHead* in_ucc_ = nullptr;
  Status ucc_post_ = Status::ok;
};

}  // namespace dpuo::ucc
