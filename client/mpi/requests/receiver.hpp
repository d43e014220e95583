#pragma once

#include "client/mpi/buffers/message_view.hpp"
#include "client/mpi/policy/communicator.hpp"

namespace dpuo::mpi {

// A receive that the host MPI may answer with a marker. Its half on the DPU is posted early if it
// knows its message's number, and else late, when it sees the marker.
class Receiver final : public Activity {
 public:
  Receiver(const Transfer& transfer, Form form);
  ~Receiver() override;

  // Takes a held message if one matches, and else posts to the host MPI.
  void start();
  // For a message that has been matched and counted.
  void start(const HeldMessage& held);

  [[nodiscard]] bool wants_polling() const override { return on_host_ != nullptr && !on_dpu_; }
  [[nodiscard]] bool is_arriving() const override {
    return on_host_ == nullptr && (on_dpu_ || by_mail_);
  }
  void cancel() override;

 private:
  template <class Post>
  int land(Landing landing, const Post& post);
  Landing claim(Landing wanted);
  [[nodiscard]] Landing persistent_landing() const;
  void post_to_host(bool early);
  void post_half(const OperationId& id, uint32_t from, uint64_t length);
  void withdraw_half();
  bool advance() override;
  void on_host_completed();
  void on_possible_marker(const char* start);
  bool finish_half();
  bool is_doomed();
  void forget_lost_half();
  bool take_letter();
  void write(const char* from, uint64_t length);

  Transfer transfer_;
  Form form_;
  bool is_plain_;  // one run of host memory
  Landing landing_ = Landing::buffer;
  std::optional<Landings::Claim> claim_;  // of a plain buffer that can hold a marker
  Landings::Head head_{};
  std::unique_ptr<char[]> copy_;

  MPI_Request persistent_ = MPI_REQUEST_NULL;
  MPI_Request single_ = MPI_REQUEST_NULL;
  MPI_Request* on_host_ = nullptr;  // one of the two, until it completes
  uint64_t place_ = 0;              // see Inbox; 0 for a message that was matched before
  bool cancelling_ = false;

  std::optional<uint32_t> source_;       // the world rank, if the source is named
  std::optional<MessageView> reusable_;  // of a persistent receive with a named source
  std::optional<MessageView> view_;      // for one run, in place of that
  client::RequestPtr on_dpu_;

  // What the marker has announced.
  OperationId id_;
  uint32_t from_ = 0;
  std::optional<Deadline> by_mail_;  // set if the DPU has lost it
};

}  // namespace dpuo::mpi
