// The C API's messages, and the start of persistent requests.
#include "client/api/boundary.hpp"
#include "client/api/describe.hpp"
#include "client/api/handles.hpp"

namespace dpuo::client {
namespace {

constexpr size_t kMaxEnvelopes = 65536;

// Starts the next message of one envelope.
struct MessageStart {
  RequestPtr operator()(Prepared& prepared) const {
    const std::lock_guard lock(counts->mutex);
    auto& table = counts->by_peer_and_tag;
    if (table.size() >= kMaxEnvelopes && !table.contains(envelope)) {
      fail(Errc::limit, "a group takes at most {} pairs of peer and tag", kMaxEnvelopes);
    }
    uint64_t& count = table[envelope];
    RequestPtr run = session.start(prepared, {first.group, first.sequence, count});
    ++count;
    return run;
  }

  Session& session;
  std::shared_ptr<MessageCounts> counts;
  uint64_t envelope;
  OperationId first;
};

dpuo_status post_message(Kind kind, Starts starts, dpuo_group* group, const void* buffer,
                         uint64_t bytes, uint32_t peer, uint32_t tag, dpuo_request** request) {
  return guarded([&] {
    required(request, "request") = nullptr;
    const std::vector<uint32_t>& members = required(group, "group").group.members;
    if (peer >= members.size()) {
      fail(Errc::invalid, "rank {} is not in a group of {}", peer, members.size());
    }
    Session& session = group->context.session;
    const bool sends = kind == Kind::send;
    const uint32_t other = members[peer];
    Description description = describe_message(kind, other, buffer, BlockList({{0, 0, bytes}}));
    require_buffers(description);
    auto prepared = session.prepare(nullptr, std::move(description), starts);
    const MessageStart start{session, sends ? group->sent : group->received,
                             uint64_t{peer} << 32 | tag,
                             message_id(group->group.id, sends ? session.rank() : other,
                                        sends ? other : session.rank(), tag, 0)};
    auto made = std::make_unique<dpuo_request>(group->context);
    made->capacity = bytes;
    if (starts == Starts::once) {
      made->run = start(*prepared);
    } else {
      made->prepared = std::move(prepared);
      made->start = start;
    }
    *request = group->context.keep(std::move(made));
  });
}

}  // namespace
}  // namespace dpuo::client

using dpuo::Kind;
using dpuo::client::post_message;
using dpuo::client::Starts;

dpuo_status dpuo_isend(dpuo_group* group, const void* buffer, uint64_t bytes, uint32_t destination,
                       uint32_t tag, dpuo_request** request) {
  return post_message(Kind::send, Starts::once, group, buffer, bytes, destination, tag, request);
}

dpuo_status dpuo_send_init(dpuo_group* group, const void* buffer, uint64_t bytes,
                           uint32_t destination, uint32_t tag, dpuo_request** request) {
  return post_message(Kind::send, Starts::many, group, buffer, bytes, destination, tag, request);
}

dpuo_status dpuo_irecv(dpuo_group* group, void* buffer, uint64_t bytes, uint32_t source,
                       uint32_t tag, dpuo_request** request) {
  return post_message(Kind::recv, Starts::once, group, buffer, bytes, source, tag, request);
}

dpuo_status dpuo_recv_init(dpuo_group* group, void* buffer, uint64_t bytes, uint32_t source,
                           uint32_t tag, dpuo_request** request) {
  return post_message(Kind::recv, Starts::many, group, buffer, bytes, source, tag, request);
}

uint64_t dpuo_message_bytes(const dpuo_request* request) {
  return request != nullptr && request->run && !request->is_pending() ? request->run->length : 0;
}

dpuo_status dpuo_start(dpuo_request* request) {
  return dpuo::client::guarded([&] {
    if (!dpuo::client::required(request, "request").prepared) {
      fail(dpuo::Errc::invalid, "the request is not persistent");
    }
    if (request->is_pending()) fail(dpuo::Errc::invalid, "the request is still running");
    request->run = request->start(*request->prepared);
  });
}
