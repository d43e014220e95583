#include "client/mpi/recovery/handover.hpp"

#include <cstring>

#include "client/mpi/policy/communicator.hpp"

namespace dpuo::mpi {
namespace {

// Calls that a rank may post without waiting for the others.
constexpr uint64_t kLead = 16;

}  // namespace

OperationId Handover::id() const {
  return {comm_.group().id, series_, UINT64_MAX};
}

void Handover::announce(uint64_t next) {
  const std::lock_guard lock(comm_.mutex);
  if (own_limit_) return;
  own_limit_ = next + kLead;
  const Letter letter(sizeof next);
  std::memcpy(letter.bytes.get(), &*own_limit_, letter.length);
  for (const uint32_t member : comm_.group().members) {
    comm_.runtime.recovery->mail.send(member, id(), letter);
  }
}

std::optional<uint32_t> Handover::listen() {
  const std::lock_guard lock(comm_.mutex);
  const std::vector<uint32_t>& members = comm_.group().members;
  Mail& mail = comm_.runtime.recovery->mail;
  if (heard_ < members.size()) mail.poll();
  for (; heard_ < members.size(); ++heard_) {
    const std::optional<Letter> letter = mail.receive(members[heard_], id());
    if (!letter) return members[heard_];
    uint64_t limit = 0;
    std::memcpy(&limit, letter->bytes.get(), sizeof limit);
    highest_ = std::max(highest_, limit);
  }
  return std::nullopt;
}

bool Handover::gives_to_host(uint64_t number) {
  Runtime& runtime = comm_.runtime;
  if (!runtime.recovery->has_taken_over_by_now()) return false;
  announce(number);
  if (number < own_limit_) return false;
  const Deadline deadline(Recovery::kPatience);
  while (const std::optional<uint32_t> late = listen()) {
    if (deadline.passed()) runtime.recovery->fail_without(*late);
    runtime.requests.poll_background();
    runtime.requests.pause();
  }
  return number >= highest_;
}

}  // namespace dpuo::mpi
