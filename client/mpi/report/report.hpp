#pragma once

#include "client/mpi/core/runtime.hpp"
#include "client/mpi/report/observer.hpp"
#include "client/mpi/report/relay.hpp"
#include "client/mpi/report/report_file.hpp"
#include "client/mpi/report/summary.hpp"
#include "common/sys/deadline.hpp"

namespace dpuo::mpi {

// What a run tells: to the user, to a file, and to the site's accounting.
class Report {
 public:
  struct Wishes {
    bool prints = false;  // the same on all ranks
    std::string file;     // rank 0's counts
  };

  // Both are collective. Rank 0 speaks for all. `session` is null under advise.
  Report(Runtime& runtime, const Wishes& wishes);
  void finish(client::Session* session);

 private:
  // These three are collective too, and only rank 0 gets a whole result.
  void start_relay();
  Measurements gather();
  std::vector<std::string> gather_routes(const Summary& summary, client::Session* session) const;
  // The relay's thread calls these three, for as long as it lives.
  Measurements measure();
  Summary summarise(Measurements measured);
  void write_file(const Summary& summary);

  Runtime& runtime_;
  bool prints_;
  RankTree tree_;
  Clock::time_point began_ = Clock::now();
  std::string program_;
  std::optional<ReportFile> file_;
  bool last_write_failed_ = false;
  std::optional<SiteNames> site_names_;
  std::optional<Observer> observer_;
  std::optional<Relay> relay_;
};

}  // namespace dpuo::mpi
