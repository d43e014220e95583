#pragma once

#include <list>

#include "launcher/agent/instance_table.hpp"
#include "launcher/transport/lanes.hpp"

namespace dpuo::launcher {

// The connections that carry calls. They are apart from those for requests, so that no flood can
// delay a heartbeat.
class Carriers {
 public:
  static constexpr size_t kMaxCarriers = 32;

  explicit Carriers(InstanceTable& instances) : instances_(instances) {}

  // The answer to Carry. Throws Errc::limit if there is no room for one more.
  [[nodiscard]] Carrying terms() const;
  void add(std::unique_ptr<Stream> stream);
  void watch(Poller& poller);
  void check();

 private:
  void join(Lanes& lanes, const Envelope& request);

  InstanceTable& instances_;
  std::list<std::unique_ptr<Lanes>> carriers_;
};

}  // namespace dpuo::launcher
