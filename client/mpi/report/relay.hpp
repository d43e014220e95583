#pragma once

#include <functional>
#include <thread>

#include "client/mpi/report/measurements.hpp"
#include "common/sys/fd.hpp"

namespace dpuo::mpi {

// Brings all ranks' measurements to rank 0 while the program runs. A rank may compute or sit in one
// call for minutes, so a thread does it, and without the MPI: at each tick it sends the sum for its
// part of the tree to its parent, in one signed datagram. A lost one is made up for by the next.
class Relay {
 public:
  // What a child must know of its parent. With port 0, the parent cannot listen.
  struct Invitation {
    std::string host;
    uint16_t port = 0;
    std::string key;
    void fields(auto& io) { io(host, port, key); }
  };
  struct Work {
    std::chrono::milliseconds interval;
    std::function<Measurements()> measure;
    std::function<void(const Measurements&)> publish;  // on rank 0, at once and at each tick
  };

  // A failure of the system only leaves ranks out of the sum.
  explicit Relay(const RankTree& tree);
  ~Relay();
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  [[nodiscard]] const Invitation& invitation() const { return own_; }
  void start(Invitation of_parent, Work work);

 private:
  void serve();
  void tick();
  void take_datagram();

  RankTree tree_;
  Invitation own_;
  Invitation parent_;
  Work work_;
  Fd from_children_;
  Fd to_parent_;
  Fd stop_;
  std::vector<Measurements> of_children_;
  std::thread thread_;
};

}  // namespace dpuo::mpi
