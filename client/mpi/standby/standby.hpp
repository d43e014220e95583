#pragma once

#include <thread>

#include "client/mpi/standby/surviving_dpu.hpp"
#include "client/mpi/standby/tcp_wires.hpp"

namespace dpuo::mpi {

// What lets a rank outlive its DPU: the surviving port, its wires, and the thread that drives both.
// The news of a failure goes up a tree to rank 0, which gives the warning.
class Standby {
 public:
  // `host` is this rank's address on the fabric.
  Standby(Dpu& inner, uint32_t rank, std::string key, const std::string& host);
  ~Standby() { stop(); }
  Standby(const Standby&) = delete;
  Standby& operator=(const Standby&) = delete;

  [[nodiscard]] const TcpWires::Address& address() const { return wires_.address(); }
  // Throws if the process can have no further thread.
  void start(std::vector<TcpWires::Address> all);
  void stop();

  Dpu& port() { return port_; }
  [[nodiscard]] bool has_warned() const { return has_warned_; }
  static void warn(const std::string& cause);

 private:
  void on_takeover(const std::string& cause);
  void serve();

  uint32_t rank_;
  TcpWires wires_;
  SurvivingDpu port_;
  std::atomic<bool> has_warned_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace dpuo::mpi
