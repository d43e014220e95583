#pragma once

#include <mutex>

namespace dpuo::mpi {

// A mutex that costs nothing below MPI_THREAD_MULTIPLE. It is recursive, since the host MPI calls
// back into hooks: from error handlers, and from its file I/O.
class ThreadLock {
 public:
  explicit ThreadLock(bool needed) : needed_(needed) {}

  [[nodiscard]] bool is_needed() const { return needed_; }
  void lock() {
    if (needed_) mutex_.lock();
  }
  void unlock() {
    if (needed_) mutex_.unlock();
  }

 private:
  bool needed_;
  std::recursive_mutex mutex_;
};

}  // namespace dpuo::mpi
