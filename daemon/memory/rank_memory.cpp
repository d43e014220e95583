#include "daemon/memory/rank_memory.hpp"

namespace dpuo::daemon {

RankMemory::RankMemory(Link& link, Executor& executor, ucx::Worker& worker, ucx::Endpoint& to_rank,
                       ucx::Worker* shared_worker, const OpenMemory& request, uint64_t cookie,
                       uint32_t rank)
    : link_(link),
      executor_(executor),
      worker_(worker),
      to_rank_(to_rank),
      thread_address_(request.worker),
      path_(request.path),
      requests_(cookie, rank),
      shared_(shared_worker != nullptr
                  ? std::make_unique<ucx::Endpoint>(*shared_worker, request.shared_worker)
                  : nullptr),
      probe_address_(request.window.address) {
  if (request.window.bytes != 2 * probe_bytes_.size()) fail(Errc::protocol, "a bad probe window");
  if (is_direct() && request.window.key.empty()) {
    fail(Errc::limit, "the rank cannot register memory");
  }
  probe_key_ = unpack(request.window);
}

void RankMemory::disconnect() {
  // UCX wants a key destroyed after its transfers and before its endpoint. Only closing cancels
  // transfers, so after a failure their keys have to go last.
  if (!probe_reads_or_writes_) probe_key_.reset();
  connected_ = false;
  shared_.reset();
  to_thread_.reset();
}

ucs_status_t RankMemory::status() const {
  if (to_thread_ && to_thread_->status() != UCS_OK) return to_thread_->status();
  return shared_ ? shared_->status() : UCS_OK;
}

void RankMemory::read(std::span<char> into, uint64_t address, const ucx::RemoteKey* key,
                      ucx::Completion done) {
  if (key == nullptr) return requests_.submit(*to_thread_, address, {}, into, std::move(done));
  direct().read(into, address, *key, std::move(done));
}

void RankMemory::write(std::span<const char> from, uint64_t address, const ucx::RemoteKey* key,
                       ucx::Completion done) {
  if (key == nullptr) return requests_.submit(*to_thread_, address, from, {}, std::move(done));
  direct().write(from, address, *key, std::move(done));
}

void RankMemory::take_reply(const MemoryHeader& header, const ucx::Arrival& arrival) {
  if (to_thread_) requests_.take_reply(header, arrival);
}

bool RankMemory::probe_goes_on(ucs_status_t status) {
  if (status == UCS_OK && connected_) return true;
  probe_result_ = false;
  link_.wake();
  return false;
}

void RankMemory::start_probe() {
  const auto flushed = [this](ucs_status_t status) {
    probe_reads_or_writes_ = false;
    probe_result_ = status == UCS_OK;
    link_.wake();
  };
  const auto written = [this, flushed](ucs_status_t status) {
    if (!probe_goes_on(status)) return;
    probe_key_ ? direct().flush(flushed) : flushed(status);
  };
  probe_reads_or_writes_ = true;
  read(probe_bytes_, probe_address_, probe_key_.get(), [this, written](ucs_status_t status) {
    if (!probe_goes_on(status)) return;
    write(probe_bytes_, probe_address_ + probe_bytes_.size(), probe_key_.get(), written);
  });
}

std::unique_ptr<ucx::RemoteKey> RankMemory::unpack(const Window& window) {
  if (window.bytes == 0) return nullptr;
  if (is_direct() && !window.key.empty()) {
    return std::make_unique<ucx::RemoteKey>(direct(), window.key);
  }
  if (!to_thread_) to_thread_ = std::make_unique<ucx::Endpoint>(worker_, thread_address_);
  return nullptr;
}

void RankMemory::get(uint64_t address, const ucx::RemoteKey* key, std::span<char> into,
                     Chunk& chunk) {
  read(into, address, key, [this, &chunk](ucs_status_t status) {
    if (link_.succeeded(status)) executor_.finished(chunk);
  });
}

void RankMemory::put(uint64_t address, const ucx::RemoteKey* key, std::span<const char> from,
                     Chunk& chunk) {
  // A put that failed must keep its chunk from finishing even if the flush after it succeeds.
  if (key != nullptr) ++chunk.transfers;
  write(from, address, key, [this, &chunk](ucs_status_t status) {
    if (link_.succeeded(status)) executor_.finished(chunk);
  });
  if (key == nullptr) return;  // the thread answers only once the bytes are there
  unflushed_.push_back(&chunk);
  link_.wake();
}

void RankMemory::flush() {
  if (unflushed_.empty()) return;
  direct().flush([this, chunks = std::exchange(unflushed_, {})](ucs_status_t status) {
    if (!link_.succeeded(status)) return;
    for (Chunk* chunk : chunks) executor_.finished(*chunk);
  });
}

}  // namespace dpuo::daemon
