#pragma once

#include "client/mpi/buffers/message_view.hpp"
#include "client/mpi/policy/communicator.hpp"

namespace dpuo::mpi {

// A send whose bytes go through the DPUs, while a marker takes its place in the host MPI.
//
// Its receiver may have matched the marker inside a call that we do not see, and so not have posted
// its half. The send must complete all the same, so after a while the bytes are copied aside, as
// standard mode allows. Within a budget that is done for any send. Beyond it the marker is sent
// synchronously, which tells that a receive has matched it.
class Sender final : public Activity {
 public:
  // Throws Errc::limit if the buffer cannot be registered.
  Sender(const Transfer& transfer, Form form);
  ~Sender() override;

  void start();

  [[nodiscard]] bool wants_polling() const override { return comm.runtime.recovery->is_promised(); }
  void tend() override;

 private:
  bool advance() override;
  void post_marker();
  void hurry_receiver();
  void copy_aside();
  void send_again();
  void end(Route route);

  Transfer transfer_;
  Form form_;
  uint32_t to_;  // a world rank
  std::optional<MessageView> view_;
  std::unique_ptr<Marker> marker_ = std::make_unique<Marker>();
  // A persistent send makes both at once, since its communicator may be freed before a start.
  MPI_Request standard_ = MPI_REQUEST_NULL;
  MPI_Request synchronous_ = MPI_REQUEST_NULL;
  MPI_Request* marker_in_flight_ = nullptr;

  OperationId id_;
  client::RequestPtr on_dpu_;
  std::optional<Route> outcome_;        // once the bytes are out of our hands
  std::shared_ptr<const void> budget_;  // this run's share
  enum class Step : uint8_t { posted, waiting, asking, copied, kept } step_ = Step::posted;
  Clock::time_point ask_at_;
};

// A send that stays on the host, from device memory that the host MPI cannot take.
class MirroredSend final : public Activity {
 public:
  MirroredSend(const Transfer& transfer, SendMode mode);

 private:
  bool advance() override { return test_host(request_); }

  std::optional<Mirror> mirror_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

// Posts a send to the host MPI, and counts it.
int send_on_host(const Transfer& transfer, MPI_Datatype type, SendMode mode, MPI_Request* request);

}  // namespace dpuo::mpi
