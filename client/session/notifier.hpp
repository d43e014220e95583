#pragma once

#include <dpu_offload.h>

#include <deque>
#include <map>

#include "client/session/connection.hpp"
#include "client/session/handles.hpp"

namespace dpuo::client {

// Cuts notifications into fragments and puts them together again. A sender has only so many
// fragments without a receipt, which bounds what daemons hold for a receiver that is not reading.
class Notifier {
 public:
  struct Handler {
    dpuo_handler_fn run = nullptr;
    void* arg = nullptr;
  };
  struct Delivery {
    Handler handler;
    uint32_t source = 0;
    uint32_t type = 0;
    std::string bytes;
  };

  Notifier(Connection& connection, uint32_t rank) : connection_(connection), rank_(rank) {}

  // `destination` is a world rank or kDaemonRank.
  void send(uint32_t destination, uint32_t type, std::string_view data, const RequestPtr& request);
  // Sends a message of one fragment if no other is under way. await_receipt() must then follow, and
  // does the book-keeping while the message travels.
  bool send_at_once(uint32_t destination, uint32_t type, std::string_view data);
  void await_receipt(uint32_t destination, const RequestPtr& request);
  void take(const Fragment& fragment);
  void take(const Receipt& receipt);
  // Ends what is being sent as lost.
  void abandon();
  [[nodiscard]] bool sending() const { return in_flight_ > 0; }

  void set_handler(uint32_t type, Handler handler);
  [[nodiscard]] bool has_delivery() const { return !inbox_.empty(); }
  // The oldest notification that has a handler.
  std::optional<Delivery> next_delivery();

 private:
  struct Outgoing {
    uint32_t type;
    std::string_view data;  // what is left of it
    RequestPtr request;
  };
  struct Outbox {
    std::deque<Outgoing> unsent;
    std::deque<RequestPtr> in_flight;  // one for each fragment; set for a message's last
    bool has_turn = false;
  };

  void give_turn(uint32_t destination, Outbox& outbox);
  void send_fragments();

  Connection& connection_;
  uint32_t rank_;
  std::map<uint32_t, Outbox> outboxes_;
  std::deque<uint32_t> turns_;
  size_t in_flight_ = 0;
  std::map<uint32_t, std::string> partial_;  // by source
  std::deque<Delivery> inbox_;
  std::map<uint32_t, std::deque<Delivery>> unhandled_;  // by type
  std::map<uint32_t, Handler> handlers_;
};

}  // namespace dpuo::client
