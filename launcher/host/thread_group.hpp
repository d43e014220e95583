#pragma once

#include <atomic>
#include <thread>

namespace dpuo::launcher {

// Detached threads that are counted. It must outlive them: destroy it only at a size of 0.
class ThreadGroup {
 public:
  [[nodiscard]] size_t size() const { return size_; }

  template <class Work>
  void start(Work work) {
    ++size_;
    try {
      std::thread([this, work = std::move(work)] {
        work();
        --size_;
      }).detach();
    } catch (const std::exception&) {
      --size_;
      throw;
    }
  }

 private:
  std::atomic<size_t> size_ = 0;
};

}  // namespace dpuo::launcher
