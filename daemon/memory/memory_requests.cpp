#include "daemon/memory/memory_requests.hpp"

#include <algorithm>

namespace dpuo::daemon {

void MemoryRequests::submit(ucx::Endpoint& endpoint, uint64_t address, std::span<const char> from,
                            std::span<char> into, ucx::Completion done) {
  const uint64_t ticket = next_ticket_++;
  const MemoryHeader header{cookie_, rank_, ticket, address, into.size()};
  const Open& open = open_[ticket] = {wire::encode(header), into, std::move(done)};
  endpoint.send(kMemoryRequest, open.header, from, /*eager=*/true,
                [this, ticket](ucs_status_t status) {
                  Open& sent = open_.at(ticket);
                  sent.sent = true;
                  if (sent.answered || status != UCS_OK) finish(ticket, status);
                });
}

void MemoryRequests::take_reply(const MemoryHeader& header, const ucx::Arrival& arrival) {
  const auto found = open_.find(header.ticket);
  if (found == open_.end() || arrival.rendezvous || arrival.bytes != found->second.into.size()) {
    fail(Errc::protocol, "rank {} sent memory that was not asked for", rank_);
  }
  Open& open = found->second;
  std::copy_n(static_cast<const char*>(arrival.data), arrival.bytes, open.into.data());
  open.answered = true;
  if (open.sent) finish(header.ticket, UCS_OK);
}

void MemoryRequests::finish(uint64_t ticket, ucs_status_t status) {
  open_.extract(ticket).mapped().done(status);
}

}  // namespace dpuo::daemon
