#include "launcher/agent/programs/carriers.hpp"

#include "common/sys/log.hpp"

namespace dpuo::launcher {

Carrying Carriers::terms() const {
  if (carriers_.size() >= kMaxCarriers) {
    fail(Errc::limit, "it has {} connections for programs, which is the limit", kMaxCarriers);
  }
  return {instances_.config().grace_s};
}

void Carriers::add(std::unique_ptr<Stream> stream) {
  std::unique_ptr<Lanes>& lanes = carriers_.emplace_back();
  lanes = std::make_unique<Lanes>(
      std::move(stream), Lanes::Side::dpu, std::chrono::seconds(instances_.config().grace_s),
      [this, &lanes](const Envelope& request) { join(*lanes, request); });
}

void Carriers::join(Lanes& lanes, const Envelope& request) {
  try {
    const auto wanted = request.content.as<JoinWorkspace>();
    if (lanes.calls() >= kMaxCallsOnDpu) {
      fail(Errc::limit, "it already runs {} programs, which is the limit", kMaxCallsOnDpu);
    }
    Workspace& workspace = instances_.workspace(wanted.id);
    lanes.send({request.id, to_frame(workspace.open_call(lanes, request.id, wanted.wants_port))});
  } catch (const Error& error) {
    lanes.send({request.id, to_frame(failure_of(error))});
  }
}

void Carriers::watch(Poller& poller) {
  for (const auto& lanes : carriers_) lanes->watch(poller);
}

void Carriers::check() {
  carriers_.remove_if([](const auto& lanes) {
    try {
      lanes->check();
      return false;
    } catch (const Error& error) {
      if (lanes->calls() > 0) log_warning("programs", "lost their host: {}", error.what());
      return true;
    }
  });
}

}  // namespace dpuo::launcher
