#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <thread>

#include "client/mpi/core/ledger.hpp"
#include "client/session/session.hpp"

namespace dpuo::mpi {

// Ranks that disagree on a size may choose different routes, and then no daemon sees both calls. So
// a rank whose collective stalls asks the others. They may sit in the host MPI for good, so a
// thread answers for them. It makes no MPI call.
class Stalls {
 public:
  explicit Stalls(client::Session& session);
  ~Stalls();
  Stalls(const Stalls&) = delete;
  Stalls& operator=(const Stalls&) = delete;

  // Throws if the process can have no further thread.
  void start_answering();
  // Waits for what this rank has asked, and ends the thread.
  void stop();

  // For as long as a communicator lives, and a little longer.
  std::shared_ptr<Ledger> open_ledger(uint64_t communicator);
  void close_ledger(uint64_t communicator);

  // Ranks are world ranks.
  void ask(uint32_t rank, const Expectation& expectation);
  std::optional<uint32_t> take_objector(uint64_t communicator, uint64_t sequence);

 private:
  struct Outgoing {
    std::string bytes;
    client::RequestPtr request;
  };

  static void on_notification(uint32_t source, uint32_t type, const void* data, size_t bytes,
                              void* self);
  void send(uint32_t rank, uint32_t type, const Expectation& expectation);
  void look_into(const Overdue& call);
  void end_thread();

  client::Session& session_;
  std::mutex mutex_;
  std::map<uint64_t, std::shared_ptr<Ledger>> ledgers_;
  std::deque<uint64_t> closed_;
  std::list<Outgoing> outgoing_;
  std::map<std::pair<uint64_t, uint64_t>, uint32_t> objectors_;
  std::condition_variable stop_wanted_;
  bool stopping_ = false;
  std::thread thread_;
};

// When one run of a collective asks, and whom.
class StallClock {
 public:
  [[nodiscard]] bool has_asked() const { return rounds_ != 0; }
  // The members to ask now: mostly none, and else a few, so that a late rank in a large job does
  // not make all daemons call each other.
  std::vector<uint32_t> due(const Operation& operation, uint32_t rank, uint32_t size);

 private:
  Deadline next_{std::chrono::seconds(2)};
  uint32_t rounds_ = 0;
  uint32_t turn_ = 0;
};

}  // namespace dpuo::mpi
