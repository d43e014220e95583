#include "client/ucc/team.hpp"

#include "client/ucc/arguments.hpp"
#include "common/sys/crypto.hpp"

namespace dpuo::ucc {

Team::Team(std::shared_ptr<Context> owner, void* handle, uint32_t size)
    : context(std::move(owner)),
      handle_(handle),
      own_{context->session->rank(), wire::decode<uint64_t>(random_bytes(sizeof(uint64_t)))},
      members_(size) {}

Team::~Team() {
  context->session->forget_group(group);
}

Status Team::meet() {
  if (has_met_) return Status::ok;
  if (meeting_ == nullptr) {
    OwnArgs call;
    call.args.type = CollType::allgather;
    call.args.src.even = {&own_, sizeof own_, kUint8, Memory::host};
    call.args.dst.even = {members_.data(), members_.size() * sizeof own_, kUint8, Memory::host};
    Status status = own->collective_init(&call.args, &meeting_, handle_);
    if (status == Status::not_supported) {
      has_met_ = true;
      return Status::ok;
    }
    if (status == Status::ok) status = own->collective_post(meeting_);
    if (status != Status::ok) return status;
  }
  own->context_progress(context->handle);
  const Status status = status_of(*meeting_);
  if (status == Status::in_progress) return status;
  own->collective_finalize(std::exchange(meeting_, nullptr));
  has_met_ = true;
  if (status == Status::ok) learn_members();
  return status;
}

void Team::learn_members() {
  std::vector<uint32_t> ranks;
  for (const Member& member : members_) ranks.push_back(static_cast<uint32_t>(member.rank));
  group = context->session->make_group(std::move(ranks), members_.front().nonce);
  members_ = {};
  std::vector<uint32_t> hosts;
  for (const uint32_t rank : group.members) hosts.push_back(context->session->host_of()[rank]);
  placement_.emplace(hosts);
}

uint32_t size_of(const TeamParams& params) {
  if ((params.mask & TeamParams::kHasOob) != 0) return params.oob.size;
  if ((params.mask & TeamParams::kHasMap) != 0) return static_cast<uint32_t>(params.map_size);
  return (params.mask & TeamParams::kHasSize) != 0 ? static_cast<uint32_t>(params.size) : 0;
}

}  // namespace dpuo::ucc
