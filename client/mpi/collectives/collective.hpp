#pragma once

#include "client/mpi/buffers/mirror.hpp"
#include "client/mpi/buffers/view.hpp"
#include "client/mpi/collectives/small_blocks.hpp"
#include "client/mpi/core/activity.hpp"

namespace dpuo::mpi {

// A collective that needs us to finish it. A run has a part on the DPU, a part in the host MPI, or,
// in a pairwise kind with large and small blocks, both.
//
//   state     waits for                   then
//   idle      start()                     on_dpu, or on_host if it has no part there
//   on_dpu    the DPU's part              on_host
//   on_host   the host MPI's part, if any idle, with the result delivered from any copy
class Collective final : public Activity {
 public:
  // The call's arrays must stay until the host MPI has had its part.
  Collective(const Call& call, const Choice& choice);

  // The buffers for the host MPI's part.
  [[nodiscard]] const Call& call() const { return call_; }

  // Starts the DPU's part. Returns whether the host MPI has one too, which the caller must then
  // post.
  bool start();
  void host_part_posted(int result, MPI_Request request);

  [[nodiscard]] bool is_collective() const override { return true; }

 private:
  enum class State : uint8_t { idle, on_dpu, on_host };

  void choose_regions();
  void describe(Dpu::Reach reach);
  bool advance() override;
  [[nodiscard]] bool waits_for_host_alone() const override {
    return state_ == State::on_host && error() == MPI_SUCCESS;
  }
  void await_dpu();
  void look_into_stall();
  void follow_root_to_host();
  void deliver();

  Call call_;
  Choice choice_;
  State state_ = State::idle;
  Route route_;  // of this run
  uint64_t starts_ = 0;
  std::optional<Mirror> send_mirror_;
  std::optional<Mirror> recv_mirror_;
  std::optional<SmallBlocks> small_blocks_;
  Deadline host_deadline_ = Deadline::never();

  // The DPU's part:
  Region from_;
  Region to_;
  bool is_in_place_ = false;
  std::unique_ptr<char[]> result_;  // where that must not overwrite the input while the DPU works
  std::optional<Element> element_;
  std::shared_ptr<Work> work_;
  uint64_t sent_to_other_nodes_ = 0;
  RunPtr on_dpu_;
  StallClock stall_clock_;
};

// Whether the host MPI can take the call just as the program made it.
bool can_pass_on(const Call& call, const Choice& choice);

}  // namespace dpuo::mpi
