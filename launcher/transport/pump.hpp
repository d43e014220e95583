#pragma once

#include <memory>

#include "common/sys/fd.hpp"
#include "launcher/protocol/poller.hpp"

namespace dpuo::launcher {

// Copies one descriptor to another in an event loop, and closes both when either ends.
class Pump {
 public:
  Pump() = default;
  Pump(Fd from, Fd to);

  void watch(Poller& poller);
  // Reads all that has been written so far, however slow the other side is. `from` must not block.
  void take_all();
  // Ends once what has been read is written.
  void close_source();

  [[nodiscard]] bool done() const { return !to_; }
  [[nodiscard]] bool source_open() const { return static_cast<bool>(from_); }
  [[nodiscard]] uint64_t bytes_read() const { return bytes_read_; }
  [[nodiscard]] uint64_t bytes_written() const { return bytes_read_ - (end_ - begin_); }
  // The errno that ended the writing, or 0.
  [[nodiscard]] int write_error() const { return write_error_; }

 private:
  bool move_some();
  bool read_some();
  void write_some();
  void give_up(int cause);

  Fd from_;
  Fd to_;
  bool can_move_ = false;
  bool awaits_room_ = false;
  std::string buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  uint64_t bytes_read_ = 0;
  int write_error_ = 0;
};

}  // namespace dpuo::launcher
