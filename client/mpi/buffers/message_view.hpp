#pragma once

#include "client/mpi/buffers/byte_view.hpp"
#include "client/mpi/buffers/transfer.hpp"
#include "client/mpi/recovery/recovery.hpp"

namespace dpuo::mpi {

// The first bytes of a transfer's buffer, prepared for the DPU: in place if they can be, else as a
// packed copy that the caller fills or empties.
class MessageView {
 public:
  enum class Copy : uint8_t { if_needed, always };

  // `peer` is a world rank. `owner` is kept for as long as the daemon may use the bytes. Throws
  // Errc::limit if not even a copy can be registered.
  MessageView(const Transfer& transfer, uint64_t length, Kind kind, uint32_t peer,
              client::Starts starts, Copy copy = Copy::if_needed,
              std::shared_ptr<const void> owner = nullptr);

  [[nodiscard]] const DpuPart& part() const { return part_; }
  // Null unless it is a copy.
  [[nodiscard]] char* packed() const { return packed_.get(); }
  // The same, which keeps its owner alive.
  [[nodiscard]] std::shared_ptr<char[]> shared_copy() const { return {kept_, packed_.get()}; }

 private:
  std::shared_ptr<char[]> packed_;
  std::shared_ptr<const void> kept_;
  DpuPart part_;
};

// Runs attempt(false), and attempt(true) for copies if that cannot register the program's memory.
// RDMA refuses some, such as guard pages or a shared file.
void prepare_in_place_or_copied(const auto& attempt) {
  try {
    attempt(false);
  } catch (const Error& error) {
    if (error.code() != Errc::limit) throw;
    attempt(true);
  }
}

}  // namespace dpuo::mpi
