#pragma once

#include <functional>

#include "client/mpi/buffers/byte_view.hpp"
#include "client/mpi/buffers/mirror.hpp"
#include "client/mpi/recovery/redo.hpp"
#include "client/mpi/requests/small_blocks.hpp"

namespace dpuo::mpi {

// The program's call, made on the host MPI with other buffers. A blocking one ignores `request`.
using HostCall = std::function<int(const Buffer& send, const Buffer& recv, MPI_Request* request)>;

// A collective that needs us to finish it. It has a part on the DPU, a part in the host MPI, or, in
// a pairwise kind with large and small blocks, both.
class Collective final : public Activity {
 public:
  // Prepares it. The call's arrays must stay until post() or init() has returned.
  Collective(const Call& call, const Choice& choice);

  // Never waits for another rank, unless `on_host` does.
  void post(const HostCall& on_host);

  // For the persistent form. The host MPI's request is the program's handle.
  int init(const HostCall& on_host, MPI_Request* request);
  void start();

  [[nodiscard]] bool is_collective() const override { return true; }
  [[nodiscard]] bool wants_polling() const override {
    return route_ == Route::dpu && (comm.runtime.recovery->is_promised() || redo_);
  }

 private:
  void mirror_device_buffers(bool gpu_direct);
  void prepare_dpu_part(bool copies);
  void start_dpu_part();
  void note_host_result(int result);
  void advance_dpu_part();
  void begin_redo(Redo::Reached reached);
  void look_into_stall();
  void follow_root_to_host();
  bool advance() override;

  Call call_;
  Route planned_;
  Route route_;  // of this run
  bool has_host_part_;
  OperationId id_;
  uint64_t starts_ = 0;
  std::optional<Mirror> send_mirror_;
  std::optional<Mirror> recv_mirror_;
  bool on_device_ = false;  // a buffer that has no mirror
  std::optional<ByteView> send_;
  std::optional<ByteView> recv_;
  uint64_t dpu_bytes_ = 0;
  uint64_t sent_to_other_nodes_ = 0;
  std::optional<SmallBlocks> small_blocks_;
  std::shared_ptr<client::Description> description_;
  DpuPart dpu_part_;
  client::RequestPtr on_dpu_;
  StallClock stall_clock_;
  std::optional<Letter> saved_input_;
  std::optional<Redo> redo_;
  Handover handover_;  // of the persistent form
  MPI_Request persistent_ = MPI_REQUEST_NULL;
  MPI_Request on_host_ = MPI_REQUEST_NULL;
  Deadline host_deadline_ = Deadline::never();
};

// Whether the host MPI can take the call just as the program made it.
bool can_pass_on(const Call& call, const Choice& choice);

}  // namespace dpuo::mpi
