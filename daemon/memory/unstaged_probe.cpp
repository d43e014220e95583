#include "daemon/memory/unstaged_probe.hpp"

namespace dpuo::daemon {

UnstagedProbe::UnstagedProbe(Link& link, ucx::Worker& worker, const Window& window,
                             const MemoryHeader& header)
    : link_(link),
      worker_(worker),
      import_(std::in_place, worker.context(), window.exported),
      second_half_(import_->range(window.address + window.bytes / 2, window.bytes / 2)),
      header_(wire::encode(header)),
      endpoint_(std::make_unique<ucx::Endpoint>(worker, worker.address())) {
  endpoint_->send(kUnstagedProbe, header_, import_->range(window.address, window.bytes / 2),
                  transfer());
}

ucx::Completion UnstagedProbe::transfer() {
  ++transfers_;
  return [this](ucs_status_t status) {
    --transfers_;
    if (status != UCS_OK) failed_ = true;
    link_.wake();
  };
}

void UnstagedProbe::receive(const ucx::Arrival& arrival) {
  if (!import_ || received_ || !arrival.rendezvous || arrival.bytes != second_half_.bytes) return;
  received_ = true;
  worker_.fetch(arrival, second_half_, transfer());
}

std::optional<bool> UnstagedProbe::take_result() {
  if (!import_ || transfers_ > 0) return std::nullopt;
  import_.reset();
  return received_ && !failed_;
}

}  // namespace dpuo::daemon
