#include "launcher/agent/log_buffer.hpp"

#include <algorithm>
#include <utility>

#include "common/text/format.hpp"

namespace dpuo::launcher {

void LogBuffer::add_line(std::string_view line) {
  std::string text(line.substr(0, kMaxLineBytes));
  // The text reaches terminals and other logs.
  const auto control = [](char c) { return static_cast<unsigned char>(c) < ' ' && c != '\t'; };
  std::replace_if(text.begin(), text.end(), control, '?');

  pending_ += text + "\n";
  while (pending_.size() > kMaxPendingBytes) {
    pending_.erase(0, pending_.find('\n') + 1);
    ++dropped_;
  }
  last_.push_back(std::move(text));
  if (last_.size() > kLastLines) last_.pop_front();
}

std::string LogBuffer::take() {
  const size_t dropped = std::exchange(dropped_, 0);
  const std::string note = dropped > 0 ? sformat("({} lines dropped)\n", dropped) : "";
  return note + std::exchange(pending_, "");
}

std::string LogBuffer::last_lines() const {
  std::string text = last_.empty() ? "" : ". Its last lines:";
  for (const std::string& line : last_) text += "\n  " + line;
  return text;
}

}  // namespace dpuo::launcher
