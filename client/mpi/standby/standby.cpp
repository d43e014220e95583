#include "client/mpi/standby/standby.hpp"

#include "common/sys/log.hpp"
#include "common/sys/signals.hpp"

namespace dpuo::mpi {

Standby::Standby(Dpu& inner, uint32_t rank, std::string key, const std::string& host)
    : rank_(rank),
      wires_(rank, std::move(key), host),
      port_(inner, wires_, [this](const std::string& cause) { on_takeover(cause); }) {}

void Standby::start(std::vector<TcpWires::Address> all) {
  wires_.set_addresses(std::move(all));
  const SignalsBlocked for_the_thread;
  thread_ = std::thread([this] { serve(); });
  pthread_setname_np(thread_.native_handle(), "dpu-offload");
}

void Standby::stop() {
  stopping_ = true;
  wires_.wake();
  if (thread_.joinable()) thread_.join();
}

void Standby::warn(const std::string& cause) {
  tell_user(sformat("warning: the hosts do all communication from here on: {}", cause));
}

void Standby::on_takeover(const std::string& cause) {
  wires_.call(rank_ == 0 ? 0 : (rank_ - 1) / 2, cause);
  if (rank_ != 0) return;
  warn(cause);
  has_warned_ = true;
}

void Standby::serve() {
  const TcpWires::Listener listener{
      [this](const std::string& cause) { port_.follow(cause); },
      [this](uint32_t from, const Frame& frame) { port_.take(from, frame); }};
  try {
    for (Deadline next = SurvivingDpu::kTendingInterval; !stopping_;) {
      wires_.exchange(next, listener);
      port_.resume();
      if (!next.passed()) continue;
      port_.tend();
      next = SurvivingDpu::kTendingInterval;
    }
  } catch (const std::exception& error) {
    port_.give_up(error.what());
    wires_.close();  // so that the other ranks do not wait for this one
  }
}

}  // namespace dpuo::mpi
