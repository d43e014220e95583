#pragma once

#include <list>
#include <mutex>

#include "client/mpi/standby/redo.hpp"
#include "common/sys/fd.hpp"

namespace dpuo::mpi {

// Wires over TCP, each made when it is first needed and used in one direction. Both ends prove that
// they know the session's key. Any thread may send, and one thread calls exchange().
class TcpWires final : public Wires {
 public:
  struct Address {
    std::array<char, 62> host{};  // numeric
    uint16_t port = 0;
  };
  struct Listener {
    // A rank has connected, with its reason for doing so.
    std::function<void(const std::string& cause)> on_call;
    std::function<void(uint32_t from, const Frame&)> on_frame;
  };

  // Listens on `host`, which the other ranks must be able to reach.
  TcpWires(uint32_t rank, std::string key, const std::string& host);

  [[nodiscard]] const Address& address() const { return address_; }
  // By world rank. Call it before anything else.
  void set_addresses(std::vector<Address> all) { addresses_ = std::move(all); }

  // Gives the reason for all calls from now on, and makes one.
  void call(uint32_t to, const std::string& cause);
  void send(uint32_t to, const Frame& frame) override;
  bool is_full() override { return unsent_ > kMostUnsentBytes; }

  // Waits for something to do, and does it. Throws if a rank cannot be reached.
  void exchange(Deadline deadline, const Listener& listener);
  void wake();
  // In that thread, for good.
  void close();

 private:
  static constexpr size_t kMostUnsentBytes = 4 << 20;
  static constexpr size_t kMaxGreetingBytes = 2048;

  struct Outgoing {
    Fd socket;
    FrameBuffer answers{kMaxGreetingBytes};
    std::string nonce;
    bool is_open = false;
    std::string unsent;
  };
  struct Incoming {
    Fd socket;
    FrameBuffer frames{kMaxGreetingBytes};
    std::string nonces;
    std::optional<uint32_t> rank;  // once it has proved itself
    Deadline deadline;
  };

  void connect(uint32_t to, Outgoing& wire);
  void read_answers(uint32_t to, Outgoing& wire);
  void write_some(uint32_t to, Outgoing& wire);
  bool read(Incoming& wire, const Listener& listener);
  void greet(Incoming& wire, const Frame& frame);
  [[nodiscard]] std::string proof(char role, uint32_t rank, const std::string& nonces) const;

  uint32_t rank_;
  std::string key_;
  Fd listener_;
  Fd wake_;
  Address address_;
  std::vector<Address> addresses_;
  std::list<Incoming> incoming_;
  std::string heard_cause_;
  std::atomic<size_t> unsent_ = 0;

  std::mutex mutex_;  // for these two, and each wire's unsent bytes
  std::map<uint32_t, Outgoing> outgoing_;
  std::string cause_;
};

}  // namespace dpuo::mpi
