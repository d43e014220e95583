#include "client/mpi/recovery/mail.hpp"

#include "client/mpi/buffers/datatype.hpp"

namespace dpuo::mpi {
namespace {

constexpr int kHeaderTag = 1;
constexpr int kBodyTag = 2;
constexpr uint64_t kFullBytes = 256 << 20;

}  // namespace

void Mail::send(uint32_t to, const OperationId& id, Letter letter) {
  const std::lock_guard lock(mutex_);
  const uint64_t length = letter.length;
  Outgoing& sent = outgoing_.emplace_back(Outgoing{{id, length}, std::move(letter)});
  outgoing_bytes_ += length;
  const int rank = static_cast<int>(to);
  check(host.Isend(&sent.header, sizeof sent.header, MPI_BYTE, rank, kHeaderTag, world_,
                   sent.requests.data()),
        "MPI_Isend");
  // Synchronous, so that drain() knows when no letter is left anywhere.
  const Elements body(static_cast<int64_t>(length), MPI_BYTE);
  check(host.Issend(sent.letter.bytes.get(), body.count, body.type, rank, kBodyTag, world_,
                    &sent.requests[1]),
        "MPI_Issend");
}

void Mail::poll() {
  const std::lock_guard lock(mutex_);
  outgoing_.remove_if([this](Outgoing& sent) {
    int done = 0;
    check(host.Testall(2, sent.requests.data(), &done, MPI_STATUSES_IGNORE), "MPI_Testall");
    if (done != 0) outgoing_bytes_ -= sent.header.length;
    return done != 0;
  });
  for (;;) {
    int found = 0;
    MPI_Message body = MPI_MESSAGE_NULL;
    MPI_Status status{};
    check(host.Improbe(MPI_ANY_SOURCE, kBodyTag, world_, &found, &body, &status), "MPI_Improbe");
    if (found == 0) return;
    Header header;  // it was sent first
    check(host.Recv(&header, sizeof header, MPI_BYTE, status.MPI_SOURCE, kHeaderTag, world_,
                    MPI_STATUS_IGNORE),
          "MPI_Recv");
    incoming_.emplace(std::pair(status.MPI_SOURCE, header.id), Incoming{header.length, body});
    heard_.insert(status.MPI_SOURCE);
  }
}

bool Mail::read(Incoming& incoming) {
  if (!incoming.letter) {
    const Elements body(static_cast<int64_t>(incoming.length), MPI_BYTE);
    check(host.Imrecv(incoming.letter.emplace(incoming.length).bytes.get(), body.count, body.type,
                      &incoming.message, &incoming.request),
          "MPI_Imrecv");
  }
  int done = 0;
  check(host.Test(&incoming.request, &done, MPI_STATUS_IGNORE), "MPI_Test");
  return done != 0;
}

std::optional<Letter> Mail::receive(uint32_t from, const OperationId& id) {
  const std::lock_guard lock(mutex_);
  const auto found = incoming_.find({from, id});
  if (found == incoming_.end() || !read(found->second)) return std::nullopt;
  return std::move(incoming_.extract(found).mapped().letter);
}

bool Mail::drain() {
  const std::lock_guard lock(mutex_);
  poll();
  while (!incoming_.empty() && read(incoming_.begin()->second)) incoming_.erase(incoming_.begin());
  return incoming_.empty() && outgoing_.empty();
}

bool Mail::has_heard_from(uint32_t rank) {
  const std::lock_guard lock(mutex_);
  return heard_.contains(rank);
}

bool Mail::is_full() {
  const std::lock_guard lock(mutex_);
  return outgoing_bytes_ > kFullBytes;
}

}  // namespace dpuo::mpi
