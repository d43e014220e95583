#pragma once

#include "tests/unit/mpi/fake/world.hpp"

namespace dpuo::fake {

// One rank's calls through the hooks. It checks each outcome against the reference, and throws if
// they differ. A buffer is spoilt as soon as the program may use it again, and must then stay so.
class Program {
 public:
  static constexpr int kCapacity = 256;
  static constexpr int kWaysToComplete = 9;
  enum class Send : uint8_t { non_blocking, synchronous, persistent, freed, blocking };
  enum class Receive : uint8_t { non_blocking, persistent, blocking, probed, matched };
  struct Message {
    int source;
    int tag;
    int bytes;
  };
  // What all ranks have sent, by label.
  using Log = std::vector<Message>;

  Program(World& world, int rank, Log& log) : world_(world), rank_(rank), log_(log) {}

  void send(Send how, int to, int tag, int bytes);
  void receive(Receive how, int source, int tag, int capacity = kCapacity);
  // Cancels the pending receive that has `later` others after it, and returns whether that worked.
  bool cancel(size_t later);
  void post_collective(Kind kind, int root);

  // Each with one of the Wait and Test calls. Collectives count as receives.
  void complete_sends(int way) { complete(sends_, way); }
  void complete_receives(int way) { complete(receives_, way); }
  void complete_both(int way);
  [[nodiscard]] bool are_spoilt_buffers_untouched() const;

 private:
  struct Pending {
    MPI_Request request;
    std::function<void(const MPI_Status&)> check;
  };

  std::string& new_buffer(std::string bytes);
  int new_label(const Message& message);
  void spoil(std::string& buffer);
  void check_status(int send, const MPI_Status& status) const;
  void complete(std::vector<Pending>& pending, int way);

  World& world_;
  int rank_;
  Log& log_;
  std::deque<std::string> buffers_;
  std::vector<const std::string*> spoilt_;
  std::vector<Pending> sends_;
  std::vector<Pending> receives_;
  int collectives_ = 0;
};

}  // namespace dpuo::fake
