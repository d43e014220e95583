#pragma once

#include <cstdint>

namespace dpuo::daemon {

// Shares the daemon's heap among its sessions, so that the one that asks too much is the one that
// fails. A session may hold half of what the others leave.
class Budget {
 public:
  // What one session holds.
  class Account {
   public:
    explicit Account(Budget& budget) : budget_(budget) {}
    ~Account() { budget_.held_ -= held_; }
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;

    // Books what this thread allocates and frees during `work`.
    auto charge(const auto& work) {
      const Turn turn(*this);
      return work();
    }
    // Within charge(): throws Errc::limit if the session has grown beyond its share.
    void check();

   private:
    struct Turn {
      explicit Turn(Account& of);
      ~Turn() { account.book(); }
      Turn(const Turn&) = delete;
      Turn& operator=(const Turn&) = delete;
      Account& account;
    };

    // Returns the growth since the last call.
    int64_t book();

    Budget& budget_;
    int64_t held_ = 0;
    int64_t heap_when_booked_ = 0;
  };

  // The agent's memory_max comes to us as the limit on data.
  explicit Budget(uint64_t pool_bytes);

 private:
  uint64_t memory_max_;
  int64_t shared_;
  int64_t held_ = 0;
};

}  // namespace dpuo::daemon
