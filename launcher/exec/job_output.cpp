#include "launcher/exec/job_output.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>

#include "common/sys/error.hpp"
#include "common/sys/file.hpp"
#include "common/sys/log.hpp"

namespace dpuo::launcher {
namespace {

// As many whole lines as a pipe takes at once, and so keeps apart from the task's own.
std::string_view first_lines(std::string_view lines) {
  const std::string_view most = lines.substr(0, PIPE_BUF);
  const size_t last_end = most.rfind('\n');
  return last_end == std::string_view::npos ? most : most.substr(0, last_end + 1);
}

bool append_to(const std::string& path, int flags, std::string_view text) {
  const Fd file(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NONBLOCK | flags, 0666));
  if (!file) return false;
  flock(file.get(), LOCK_EX);  // on NFS, only this keeps the nodes from writing over each other
  try {
    write_all(file.get(), text, std::chrono::seconds(10));
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

JobOutput::~JobOutput() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  sinks_.clear();
  news_.notify_all();
  lock.unlock();
  thread_.join();
}

void JobOutput::attach(const std::string& step, Fd output, Fd errors, bool owns_run) {
  if (!owns_run) output = duplicate(errors.get());
  const std::lock_guard lock(mutex_);
  sinks_.push_back(std::make_shared<Sink>(Sink{step, std::move(output), std::move(errors)}));
  news_.notify_all();
}

void JobOutput::detach(const std::string& step) {
  const std::lock_guard lock(mutex_);
  sinks_.remove_if([&](const auto& sink) { return sink->step == step; });
}

void JobOutput::set_files(const std::string& job_output, const std::string& own_log) {
  const std::lock_guard lock(mutex_);
  job_output_ = job_output;
  own_log_ = own_log;
}

void JobOutput::write(bool is_error, std::string lines) {
  if (lines.empty()) return;
  std::unique_lock lock(mutex_);
  news_.wait(lock, [&] { return bytes_in_ - bytes_out_ <= kMaxHeldBytes; });
  add({is_error, std::move(lines)});
}

void JobOutput::tell(const std::string& text) {
  tell_user(text);
  const std::lock_guard lock(mutex_);
  add({true, sformat("dpu-offload: {}\n", text)});
}

void JobOutput::add(Text text) {
  bytes_in_ += text.lines.size();
  held_.push_back(std::move(text));
  news_.notify_all();
}

uint64_t JobOutput::mark() const {
  const std::lock_guard lock(mutex_);
  return bytes_in_;
}

bool JobOutput::has_passed(uint64_t mark) const {
  const std::lock_guard lock(mutex_);
  return bytes_out_ >= mark || sinks_.empty();
}

void JobOutput::run() {
  std::unique_lock lock(mutex_);
  while (!closing_ || !held_.empty()) {
    if (!held_.empty() && !sinks_.empty()) {
      write_to_step(lock);
    } else if (closing_ || bytes_in_ - bytes_out_ > kMaxHeldBytes) {
      write_to_file(lock);
    } else {
      news_.wait(lock);
    }
  }
}

void JobOutput::write_to_step(std::unique_lock<std::mutex>& lock) {
  const std::shared_ptr<const Sink> sink = sinks_.front();
  Text& text = held_.front();
  const int fd = text.is_error ? sink->errors.get() : sink->output.get();
  const std::string_view some = first_lines(std::string_view(text.lines).substr(text.written));
  lock.unlock();
  // In short waits, since the step may be detached meanwhile.
  const bool has_room = wait_for(fd, POLLOUT, std::chrono::milliseconds(100));
  const ssize_t written = has_room ? ::write(fd, some.data(), some.size()) : 0;
  const bool broken = written < 0 && errno != EAGAIN && errno != EINTR;
  lock.lock();
  if (broken) sinks_.remove(sink);
  text.written += static_cast<size_t>(std::max<ssize_t>(written, 0));
  if (!broken && text.written < text.lines.size()) return;
  if (!broken) {
    bytes_out_ += text.lines.size();
    held_.pop_front();
  }
  news_.notify_all();
  eventfd_write(changed_, 1);
}

void JobOutput::write_to_file(std::unique_lock<std::mutex>& lock) {
  std::string lines;
  for (const Text& text : std::exchange(held_, {})) lines += text.lines.substr(text.written);
  bytes_out_ = bytes_in_;
  const std::string job_output = job_output_;
  const std::string own_log = own_log_;
  news_.notify_all();
  lock.unlock();
  if (!append_to(job_output, 0, lines)) {
    std::error_code ignored;
    std::filesystem::create_directories(parent_folder(own_log), ignored);
    if (!append_to(own_log, O_CREAT, lines))
      tell_user("no step or file has taken these lines:\n" + lines);
  }
  lock.lock();
  eventfd_write(changed_, 1);
}

}  // namespace dpuo::launcher
