#pragma once

#include "common/ucx/memory.hpp"
#include "daemon/engine/executor.hpp"
#include "daemon/links/link.hpp"
#include "daemon/memory/memory_requests.hpp"

namespace dpuo::daemon {

// The daemon's way into one rank's memory. RDMA shares the connection of the rank's messages, so a
// rank costs one queue pair, and the word that a block has arrived follows the block.
class RankMemory {
 public:
  RankMemory(Link& link, Executor& executor, ucx::Worker& worker, ucx::Endpoint& to_rank,
             ucx::Worker* shared_worker, const OpenMemory& request, uint64_t cookie, uint32_t rank);

  // Copies the first half of the probe window to the second. The link wakes when that is over.
  void start_probe();
  // The probe's result, once.
  std::optional<bool> take_probe_result() { return std::exchange(probe_result_, std::nullopt); }

  // Null for an empty window, and for one that the rank's thread serves.
  [[nodiscard]] std::unique_ptr<ucx::RemoteKey> unpack(const Window& window);
  void get(uint64_t address, const ucx::RemoteKey* key, std::span<char> into, Chunk& chunk);
  void put(uint64_t address, const ucx::RemoteKey* key, std::span<const char> from, Chunk& chunk);
  // Finishes the puts so far, all with one flush.
  void flush();
  void take_reply(const MemoryHeader& header, const ucx::Arrival& arrival);
  [[nodiscard]] ucs_status_t status() const;
  [[nodiscard]] bool is_direct() const { return path_ != MemoryPath::thread; }
  [[nodiscard]] ucx::Endpoint* thread_endpoint() const { return to_thread_.get(); }

  // Cancels all transfers but RDMA, which ends with `to_rank`. The worker must be drained before
  // this object is destroyed.
  void disconnect();

 private:
  void read(std::span<char> into, uint64_t address, const ucx::RemoteKey* key,
            ucx::Completion done);
  void write(std::span<const char> from, uint64_t address, const ucx::RemoteKey* key,
             ucx::Completion done);
  // The one for get and put.
  [[nodiscard]] ucx::Endpoint& direct() const { return shared_ ? *shared_ : to_rank_; }
  bool probe_goes_on(ucs_status_t status);

  Link& link_;
  Executor& executor_;
  ucx::Worker& worker_;
  ucx::Endpoint& to_rank_;
  std::string thread_address_;
  MemoryPath path_;
  MemoryRequests requests_;
  std::unique_ptr<ucx::Endpoint> shared_;     // on the shared-memory path
  std::unique_ptr<ucx::Endpoint> to_thread_;  // once a window needs it
  bool connected_ = true;
  std::vector<Chunk*> unflushed_;
  uint64_t probe_address_;
  std::unique_ptr<ucx::RemoteKey> probe_key_;
  std::array<char, 8> probe_bytes_{};
  bool probe_reads_or_writes_ = false;
  std::optional<bool> probe_result_;
};

}  // namespace dpuo::daemon
