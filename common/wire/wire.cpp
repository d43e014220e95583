#include "common/wire/wire.hpp"

#include "common/sys/error.hpp"

namespace dpuo::wire {

void Writer::put_count(size_t count) {
  if (count > UINT32_MAX) fail(Errc::limit, "a list of {} items is too long to send", count);
  put(static_cast<uint32_t>(count));
}

void Writer::put(const std::string& text) {
  put_count(text.size());
  bytes_ += text;
}

void Reader::ends_too_soon() {
  fail(Errc::protocol, "a message ends in the middle of a field");
}

size_t Reader::get_count() {
  uint32_t count = 0;
  get(count);
  if (count > rest_.size()) {
    fail(Errc::protocol, "a message announces {} items in {} bytes", count, rest_.size());
  }
  return count;
}

void Reader::get(std::string& text) {
  const size_t size = get_count();
  text = rest_.substr(0, size);
  rest_.remove_prefix(size);
}

}  // namespace dpuo::wire
