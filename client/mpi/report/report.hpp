#pragma once

#include <atomic>
#include <map>

#include "client/mpi/report/observer.hpp"
#include "common/sys/deadline.hpp"

namespace dpuo::mpi {

struct Runtime;

// What a run tells at its end: to the user, to a file, and to the site's accounting.
class Report {
 public:
  struct Wishes {
    bool measures = false;  // equal on all ranks
    bool prints = false;
    bool asked = false;  // the user, and not the site's default, has turned us on
    std::string file;
  };

  Report(Wishes wishes, bool threaded);

  [[nodiscard]] bool is_wanted() const { return wishes_.measures; }

  // Where a call has run. A persistent request counts at each start.
  void count(Kind kind, Form form, Route route) {
    if (is_wanted()) add(kind, form, static_cast<size_t>(route), 1);
  }
  // For a call that the DPU has done. `copied`: the host had to pack or stage a buffer.
  void count_transfer(Kind kind, Form form, uint64_t bytes, uint64_t sent_to_other_nodes,
                      bool copied);
  void add_lesson(const Lesson& lesson);

  // Collective. Rank 0 speaks for all.
  void finish(Runtime& runtime);

 private:
  void add(Kind kind, Form form, size_t column, uint64_t amount);
  [[nodiscard]] std::vector<std::string> describe_routes(Runtime& runtime) const;
  void write_file(const Summary& summary) const;

  Wishes wishes_;
  Clock::time_point began_ = Clock::now();
  std::atomic<uint64_t> transfers_ = 0;
  std::atomic<uint64_t> offloaded_bytes_ = 0;
  std::vector<uint64_t> counts_;  // a row for each kind and form
  std::optional<Observer> observer_;
  ThreadLock mutex_;
  std::map<std::tuple<Kind, Form, int>, Lesson> lessons_;
};

}  // namespace dpuo::mpi
