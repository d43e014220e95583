#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "common/sys/fd.hpp"

namespace dpuo::launcher {

// Where the lines of a run go: into the streams of the oldest step that is attached. Without one
// they wait for the next, and what cannot wait goes to a file. Any number of threads may call.
class JobOutput {
 public:
  static constexpr size_t kMaxHeldBytes = size_t{1} << 20;

  // Adds 1 to the eventfd `changed` whenever a text is out.
  explicit JobOutput(int changed) : changed_(changed), thread_([this] { run(); }) {}
  JobOutput(const JobOutput&) = delete;
  JobOutput& operator=(const JobOutput&) = delete;
  // What is left goes to the file.
  ~JobOutput();

  // A step that the run does not belong to gets everything as errors, so that its own output stays
  // as its caller expects it.
  void attach(const std::string& step, Fd output, Fd errors, bool owns_run);
  void detach(const std::string& step);
  // The first exists, and is used if it can be written. The second is made when needed.
  void set_files(const std::string& job_output, const std::string& own_log);

  // Whole lines. It waits while much is held for a slow reader.
  void write(bool is_error, std::string lines);
  // A message of ours, which also goes to the job's log. It never waits.
  void tell(const std::string& text);

  // A mark for all that has been given so far, and whether that is out or has no step to go to.
  [[nodiscard]] uint64_t mark() const;
  [[nodiscard]] bool has_passed(uint64_t mark) const;

 private:
  struct Sink {
    std::string step;
    Fd output;
    Fd errors;
  };
  struct Text {
    bool is_error = false;
    std::string lines;
    size_t written = 0;
  };
  void add(Text text);
  void run();
  // These let go of the lock while they write.
  void write_to_step(std::unique_lock<std::mutex>& lock);
  void write_to_file(std::unique_lock<std::mutex>& lock);

  int changed_;
  mutable std::mutex mutex_;
  std::condition_variable news_;
  std::deque<Text> held_;
  uint64_t bytes_in_ = 0;
  uint64_t bytes_out_ = 0;
  std::list<std::shared_ptr<const Sink>> sinks_;
  std::string job_output_;
  std::string own_log_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace dpuo::launcher
