#include "daemon/engine/mailbox.hpp"

#include "daemon/algorithms/steps.hpp"

namespace dpuo::daemon {
namespace {

// Their ranks in a message's Layout.
constexpr uint32_t kSender = 0;
constexpr uint32_t kReceiver = 1;

// An empty message travels as one byte that no buffer holds, so its send waits like any other.
AddFlows flow_of_message(uint64_t length) {
  const Extent whole{0, std::max<uint64_t>(length, 1)};
  return [whole](Schedule& schedule, uint32_t rank, const Operation& /*call*/) {
    const auto step = rank == kSender ? algorithms::send_block : algorithms::receive_block;
    step(schedule, kSender, kReceiver, whole);
  };
}

}  // namespace

void Mailbox::post(const OperationId& id, uint32_t service, Post half) {
  const Kind kind = half.call->kind;
  const uint64_t length = half.call->send.bytes();
  if (kind == Kind::recv || service == own_service_) {
    return meet(id, {kind, service, length, std::move(half)});
  }
  run(id, std::make_shared<const Layout>(own_service_, service, own_service_), length,
      std::move(half));
  network_.announce(service, {id, length});
}

void Mailbox::take(uint32_t service, const Announcement& announcement) {
  if (announcement.length > kMaxBufferBytes) fail(Errc::protocol, "a message is too long");
  meet(announcement.id, {Kind::send, service, announcement.length, {}});
}

void Mailbox::meet(const OperationId& id, Waiting half) {
  const auto found = waiting_.find(id);
  if (found == waiting_.end()) {
    if (half.kind == Kind::recv && half.service != own_service_) {
      network_.need(half.service);  // so that its end is noticed
      ++receives_from_[half.service];
    }
    waiting_.emplace(id, std::move(half));
    return;
  }
  Waiting other = remove(found);
  if (other.kind == half.kind || other.service != half.service) {
    fail(Errc::invalid, "two messages share an id");
  }
  Waiting& send = half.kind == Kind::send ? half : other;
  Waiting& receive = half.kind == Kind::send ? other : half;
  receive.post.buffers->message_length = send.length;
  const auto layout = std::make_shared<const Layout>(send.service, own_service_, own_service_);
  run(id, layout, send.length, std::move(receive.post));
  if (send.post.call) run(id, layout, send.length, std::move(send.post));
}

Mailbox::Waiting Mailbox::remove(std::map<OperationId, Waiting>::iterator entry) {
  Waiting half = std::move(waiting_.extract(entry).mapped());
  if (half.kind == Kind::recv && half.service != own_service_ &&
      --receives_from_[half.service] == 0) {
    receives_from_.erase(half.service);
  }
  return half;
}

void Mailbox::run(const OperationId& id, const std::shared_ptr<const Layout>& layout,
                  uint64_t length, Post half) {
  const uint32_t end = half.call->kind == Kind::send ? kSender : kReceiver;
  if (length == 0) half.call = std::make_shared<const Operation>(Operation{half.call->kind});
  executor_.post(id, layout, end, std::move(half), flow_of_message(length));
}

Post* Mailbox::unmatched(const OperationId& id, Kind kind) {
  const auto found = waiting_.find(id);
  if (found == waiting_.end()) return kind == Kind::send ? executor_.ungranted(id) : nullptr;
  Waiting& half = found->second;
  return half.kind == kind && half.post.call ? &half.post : nullptr;
}

bool Mailbox::is_unmatched(const OperationId& id, Kind kind) {
  return unmatched(id, kind) != nullptr;
}

bool Mailbox::withdraw(const OperationId& id, Kind kind) {
  Post* half = unmatched(id, kind);
  if (half == nullptr) return false;
  half->buffers->withdraw();
  if (const auto found = waiting_.find(id); found != waiting_.end()) {
    remove(found);
  } else {
    executor_.drop_ungranted(id);
  }
  return true;
}

void Mailbox::replace_send(const OperationId& id, Post send) {
  if (Post* old = unmatched(id, Kind::send)) {
    const BlockList& blocks = send.call->send;
    if (send.call->kind != Kind::send || blocks.bytes() != old->call->send.bytes() ||
        blocks.span() > send.buffers->size(Side::send)) {
      fail(Errc::protocol, "a send was replaced by one of another length");
    }
    std::swap(*old, send);
  }
  send.buffers->withdraw();
}

}  // namespace dpuo::daemon
