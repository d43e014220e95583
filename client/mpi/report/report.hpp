#pragma once

#include "client/mpi/core/runtime.hpp"
#include "client/mpi/report/observer.hpp"
#include "common/sys/deadline.hpp"

namespace dpuo::mpi {

// What a run tells at its end: to the user, to a file, and to the site's accounting.
class Report {
 public:
  struct Wishes {
    bool prints = false;
    std::string file;
  };

  Report(Runtime& runtime, Wishes wishes);

  // Collective. Rank 0 speaks for all. `session` is null under advise.
  void finish(client::Session* session);

 private:
  [[nodiscard]] std::vector<std::string> describe_routes(client::Session* session) const;
  void write_file(const Summary& summary) const;

  Runtime& runtime_;
  Wishes wishes_;
  Clock::time_point began_ = Clock::now();
  std::optional<Observer> observer_;
};

}  // namespace dpuo::mpi
