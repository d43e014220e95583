#pragma once

#include <atomic>

#include "client/policy/route_table.hpp"

namespace dpuo::policy {

// Where a rank's calls have run. Any thread may count.
class Counters {
 public:
  // The first kRoutes columns of a row count calls.
  enum Column : size_t { kBytes = kRoutes, kCopied, kColumns };

  // Without `in_detail` it keeps only the two totals.
  explicit Counters(bool in_detail)
      : rows_(in_detail ? all_traits().size() * kForms * kColumns : 0) {}

  static size_t row_of(Kind kind, Form form) {
    return (static_cast<size_t>(kind) * kForms + static_cast<size_t>(form)) * kColumns;
  }

  // A persistent request counts at each start.
  void count(Kind kind, Form form, Route route) { add(kind, form, static_cast<size_t>(route), 1); }
  // For a call that the DPU has done. `copied`: the host had to pack or stage a buffer.
  void count_transfer(Kind kind, Form form, uint64_t bytes, uint64_t sent_to_other_nodes,
                      bool copied) {
    count(kind, form, Route::dpu);
    add(kind, form, kBytes, bytes);
    add(kind, form, kCopied, copied ? 1 : 0);
    ++transfers;
    offloaded_bytes += sent_to_other_nodes;
  }
  // Keeps a series for the report, in place of one with its key. Not for two threads at once.
  void keep(const SeriesKey& key, const Series& series) {
    if (is_in_detail()) lessons.insert_or_assign(key, series);
  }

  [[nodiscard]] bool is_in_detail() const { return !rows_.empty(); }
  [[nodiscard]] const std::vector<uint64_t>& rows() const { return rows_; }

  std::atomic<uint64_t> transfers = 0;
  std::atomic<uint64_t> offloaded_bytes = 0;
  std::map<SeriesKey, Series> lessons;

 private:
  void add(Kind kind, Form form, size_t column, uint64_t amount) {
    if (!is_in_detail()) return;
    std::atomic_ref(rows_[row_of(kind, form) + column])
        .fetch_add(amount, std::memory_order_relaxed);
  }

  std::vector<uint64_t> rows_;
};

}  // namespace dpuo::policy
