#pragma once

#include "common/ucx/memory.hpp"
#include "daemon/links/link.hpp"

namespace dpuo::daemon {

// Moves the first half of a rank's exported window to its second half as an unstaged chunk would
// go, with this daemon at both ends. The link wakes when that is over.
class UnstagedProbe {
 public:
  // Throws if the adapter refuses the window.
  UnstagedProbe(Link& link, ucx::Worker& worker, const Window& window, const MemoryHeader& header);

  void receive(const ucx::Arrival& arrival);
  // Whether both ends succeeded, once. The window is no longer imported by then.
  std::optional<bool> take_result();

  // Null after cancel().
  [[nodiscard]] ucx::Endpoint* endpoint() const { return endpoint_.get(); }
  // The worker must be drained before this object is destroyed.
  void cancel() { endpoint_.reset(); }

 private:
  ucx::Completion transfer();

  Link& link_;
  ucx::Worker& worker_;
  std::optional<ucx::Import> import_;
  ucx::HostRange second_half_;
  std::string header_;
  std::unique_ptr<ucx::Endpoint> endpoint_;
  uint32_t transfers_ = 0;  // under way
  bool received_ = false;
  bool failed_ = false;
};

}  // namespace dpuo::daemon
