#pragma once

#include <memory>
#include <variant>

#include "launcher/protocol/call_messages.hpp"
#include "launcher/transport/lanes.hpp"

namespace dpuo::launcher {

struct OpenedCall {
  CallOpened facts;
  std::vector<Fd> ends;  // see Lanes::add_call
};

// The connection that carries all calls to one DPU, from a thread of its own. That goes on after
// this is gone, for as long as there are calls. Any number of threads may open them.
class Carrier {
 public:
  Carrier(std::unique_ptr<Stream> stream, Deadline deadline);
  Carrier(const Carrier&) = delete;
  Carrier& operator=(const Carrier&) = delete;
  ~Carrier();

  // The agent's refusal is a value; what is thrown is the connection's failure.
  std::variant<OpenedCall, Failure> open(const JoinWorkspace& request, Deadline deadline);

  // Whether any carrier of this process has a call.
  static bool any_busy();

 private:
  class Loop;
  std::shared_ptr<Loop> loop_;
};

}  // namespace dpuo::launcher
