#include "daemon/memory/budget.hpp"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <new>
#include <utility>

#include "common/sys/error.hpp"
#include "common/text/text.hpp"

namespace {

// Counting here misses nothing that a session keeps, whichever part of it does.
thread_local int64_t heap_bytes = 0;

}  // namespace

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  void* memory = std::malloc(std::max<size_t>(bytes, 1));
  heap_bytes += static_cast<int64_t>(malloc_usable_size(memory));
  return memory;
}

// Inlined, either of these two would look to the compiler like a mismatch of malloc() and delete.
[[gnu::noinline]] void* operator new(size_t bytes) {
  void* memory = operator new(bytes, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

[[gnu::noinline]] void operator delete(void* memory) noexcept {
  heap_bytes -= static_cast<int64_t>(malloc_usable_size(memory));
  std::free(memory);
}

void operator delete(void* memory, size_t /*bytes*/) noexcept {
  operator delete(memory);
}

namespace dpuo::daemon {
namespace {

constexpr int64_t kKeptForUcx = 64 << 20;
constexpr int64_t kLeastShared = 16 << 20;

uint64_t data_limit() {
  const auto machine = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  rlimit limit{};
  return getrlimit(RLIMIT_DATA, &limit) == 0 ? std::min<uint64_t>(limit.rlim_cur, machine)
                                             : machine;
}

}  // namespace

Budget::Budget(uint64_t pool_bytes)
    : memory_max_(data_limit()),
      shared_(
          std::max(static_cast<int64_t>(memory_max_ - pool_bytes) - kKeptForUcx, kLeastShared)) {}

Budget::Account::Turn::Turn(Account& of) : account(of) {
  account.heap_when_booked_ = heap_bytes;
}

int64_t Budget::Account::book() {
  const int64_t growth = heap_bytes - std::exchange(heap_when_booked_, heap_bytes);
  held_ += growth;
  budget_.held_ += growth;
  return growth;
}

void Budget::Account::check() {
  if (book() <= 0) return;
  const int64_t share = (budget_.shared_ - (budget_.held_ - held_)) / 2;
  if (held_ <= share) return;
  fail(Errc::limit,
       "this program's pending operations need over {} of the daemon's memory, which is its share "
       "of memory_max ({}). Keep fewer pending, or have memory_max raised in agent.toml",
       format_bytes(std::max<int64_t>(share, 0)), format_bytes(budget_.memory_max_));
}

}  // namespace dpuo::daemon
