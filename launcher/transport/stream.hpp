#pragma once

#include <memory>
#include <span>

#include "common/sys/fd.hpp"

namespace dpuo::launcher {

// A byte stream that never blocks. Both calls return 0 when they would have to wait, and throw
// once the stream has ended.
class Stream {
 public:
  explicit Stream(Fd socket) : socket_(std::move(socket)) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  virtual size_t read(std::span<char> into);
  virtual size_t write(std::string_view bytes);
  // Whether the peer has proved who it is.
  [[nodiscard]] virtual bool established() const { return true; }
  [[nodiscard]] int fd() const { return socket_.get(); }

 private:
  Fd socket_;
};

}  // namespace dpuo::launcher
