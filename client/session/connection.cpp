#include "client/session/connection.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include <numeric>

#include "client/memory/pinning.hpp"
#include "common/sys/crypto.hpp"
#include "common/sys/last_words.hpp"
#include "common/sys/socket.hpp"
#include "common/text/text.hpp"
#include "common/ucx/complaints.hpp"

// RHEL 8's first headers lack these. The numbers are the same on x86-64 and Arm.
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif

namespace dpuo::client {
namespace {

using namespace std::chrono_literals;

constexpr auto kConnectTime = 8s;
constexpr auto kSetUpTime = 30s;  // for each step; the daemon may be starting UCX

std::string wanted_path() {
  std::string value = get_variable("DPU_OFFLOAD_MEMORY_PATH").value_or("auto");
  if (value != "auto" && value != "staged" && value != "thread") {
    fail(Errc::invalid, "DPU_OFFLOAD_MEMORY_PATH={} is not auto, staged or thread",
         in_quotes(value));
  }
  return value;
}

}  // namespace

Connection::Connection(RankEndpoint endpoint) : endpoint_(std::move(endpoint)) {
  try {
    shake_hands();
    interface_ = ucx::interface_with(local_address());
    transports_ = ucx::in_common(
        ucx::means_of(ucx::read_limits(endpoint_.ucx), ucx::find_ports(), {interface_}),
        daemon_means_.means);
  } catch (const Error& error) {
    fail(error.code() == Errc::closed ? Errc::unreachable : error.code(),
         "{}: cannot attach to {}: {}", endpoint_.host, name(), error.what());
  }
}

std::string Connection::local_address() const {
  return dpuo::local_address(socket());
}

std::string Connection::name() const {
  return sformat("the daemon on {} ({})", endpoint_.dpu,
                 host_port(endpoint_.address, endpoint_.port));
}

void Connection::shake_hands() {
  const Deadline deadline(kConnectTime);
  Fd socket = tcp_connect(endpoint_.address, endpoint_.port, deadline);
  const Hello hello{Versions::ours(), random_bytes(kKeyBytes)};
  send_message(socket.get(), hello, deadline);
  const auto challenge = receive_frame(socket.get(), deadline, kMaxHandshakeBytes).as<Challenge>();
  versions_ = challenge.versions;
  check_versions(hello.versions, versions_);

  digests_ = Digests(endpoint_.secret, hello, challenge);
  send_message(socket.get(), Proof{digests_.caller}, deadline);
  welcome_ = receive_frame(socket.get(), deadline, kMaxHandshakeBytes).as<Welcome>();
  if (!secrets_equal(welcome_.digest, digests_.daemon)) {
    fail(Errc::denied, "what answers there does not know the job's secret");
  }
  daemon_means_ = receive_frame(socket.get(), deadline, kMaxHandshakeBytes).as<DaemonMeans>();
  welcome_.service.dpu = endpoint_.dpu;
  if (welcome_.service.address.empty()) welcome_.service.address = peer_address(socket.get());
  lifeline_.emplace(std::move(socket));
}

void Connection::join(const std::string& session_key, uint32_t rank, const Roster& roster) {
  std::optional<ucx::Complaints> complaints;
  try {
    complaints.emplace();
    open_channel(session_key, rank, roster);
    choose_memory_path();
    memory_->start_thread();  // on a direct path, for the windows that have no key
    if (daemon_imports_ && direct() && wanted_path() == "auto") {
      memory_->set_exporting(probe_unstaged());
    }
    complaints->log();
  } catch (const Error& error) {
    const Error here(error.code(),
                     complaints ? complaints->appended_to(error.what()) : error.what());
    const Error cause = lifeline_->failure_there().value_or(here);
    fail(cause.code(), "{}: cannot attach to {}: {} (here {}; there {})", endpoint_.host, name(),
         cause.what(), Versions::ours().text(), versions_.text());
  }
}

void Connection::open_channel(const std::string& session_key, uint32_t rank, const Roster& roster) {
  const uint64_t cookie = session_cookie(session_key);
  network_ = std::make_shared<ucx::Context>(
      ucx::Purpose{roster.transports, {interface_}, endpoint_.card}, endpoint_.ucx);
  if (network_->uses_rdma()) check_room_for_queues();
  channel_.emplace(kRankChannel, cookie, rank);
  events_ = checked_fd(epoll_create1(EPOLL_CLOEXEC), "epoll_create1");
  worker_.emplace(*network_, events());
  worker_->on_arrival(kRankChannel, [this, cookie](const ucx::Arrival& arrival) {
    if (arrival.header.size() < ucx::Envelope::kBytes) return;
    const auto envelope = wire::decode<ucx::Envelope>(arrival.header);
    if (envelope.cookie != cookie) return;
    channel_->accept(envelope, arrival, [this](const FrameView& frame) {
      return take_in_place_ && take_in_place_(frame);
    });
    lifeline_->heard();
  });
  send_message(socket(), Join{digests_.masked(session_key), rank, roster, worker_->address()},
               kSetUpTime);
  const auto address = answer(false).as<WorkerAddress>();
  daemon_imports_ = address.imports_memory;
  control_.emplace(*worker_, address.worker);
  if (network_->uses_rdma()) pin_send_buffers(*control_);
  memory_.emplace(network_, MemoryService::Daemon{address.worker, cookie});

  // UCX connects at first use, which must not be a post.
  queue(RankCounters{});
  flush();
  for (const Deadline deadline(kSetUpTime); !next();) {
    if (const auto frame = lifeline_->receive()) frame->expect(Done::kType);
    ucx::check(control_->status(), "connect");
    if (deadline.passed()) fail(Errc::timeout, "no answer through UCX");
    if (!progress() && worker_->arm()) wait_for(events(), POLLIN, 10ms);
  }
}

void Connection::choose_memory_path() {
  const auto is_direct = [this](MemoryPath path) { return open_memory(path) && probe_unaided(); };
  if (wanted_path() != "thread") {
    const std::string domain = ucx::shared_memory_domain();
    const bool one_machine = !domain.empty() && domain == welcome_.memory_domain;
    const bool allowed = (transports_ & ucx::kSharedMemory) == ucx::kSharedMemory;
    if (one_machine && allowed && is_direct(MemoryPath::shared_memory)) return;
    if (network_->can_get_and_put() && is_direct(MemoryPath::rdma)) return;
  }
  if (!open_memory(MemoryPath::thread)) {
    fail(Errc::unreachable, "it cannot reach this rank's memory through UCX");
  }
}

bool Connection::open_memory(MemoryPath path) {
  lifeline_->send(memory_->open(path));
  return answer(true).as<Probed>().copied && memory_->probe_copied();
}

// UCX emulates get and put without a word where it cannot do them, so only trying tells.
bool Connection::probe_unaided() {
  memory_->reset_probe();
  lifeline_->send(ProbeUnaided{});
  return answer(false).as<Probed>().copied && memory_->probe_copied();
}

bool Connection::probe_unstaged() {
  std::vector<uint64_t> words(kMinUnstagedBytes / sizeof(uint64_t));
  const auto middle = words.begin() + std::ssize(words) / 2;
  std::iota(words.begin(), middle, wire::decode<uint64_t>(random_bytes(sizeof(uint64_t))));
  memory_->set_exporting(true);
  const Exposed exposed =
      memory_->expose(words.data(), kMinUnstagedBytes, ucx::Registration::Access::read_write);
  if (exposed.window.exported.empty()) return false;
  lifeline_->send(ProbeUnstaged{exposed.window});
  return answer(false).as<Probed>().copied && std::equal(words.begin(), middle, middle);
}

// If this fails, the daemon is gone, and the socket will tell.
void Connection::fall_quiet() {
  const Deadline deadline(Lifeline::kAnswerWithin);
  if (memory_->fall_quiet(deadline) && control_->flush_now(deadline)) control_->note_quiet();
  lifeline_->send(Quiet{});
}

Frame Connection::answer(bool helping) {
  for (const Deadline deadline(kSetUpTime);;) {
    if (auto frame = lifeline_->receive()) return std::move(*frame);
    if (deadline.passed()) fail(Errc::timeout, "no answer for {} s", kSetUpTime.count());
    if (helping) {
      while (worker_->progress()) continue;
      memory_->progress();
    }
    wait_for(socket(), POLLIN, 1ms);
  }
}

bool Connection::progress() {
  return worker_->progress();
}

void Connection::flush() {
  if (control_ && channel_->has_queued()) channel_->flush(*control_);
}

void Connection::give_up(const std::string& cause) {
  if (std::exchange(gave_up_, true)) return;
  lifeline_->send(Failure{Errc::closed, sformat("{} lost {}: {}", endpoint_.host, name(), cause)});
}

void Connection::outlive_silence() {
  if (memory_->path() != MemoryPath::shared_memory) return;
  daemon_process_ = Fd(static_cast<int>(syscall(SYS_pidfd_open, welcome_.pid, 0)));
}

// Returns whether it is gone.
bool Connection::end_daemon() {
  if (!daemon_process_) return false;
  syscall(SYS_pidfd_send_signal, daemon_process_.get(), SIGKILL, nullptr, 0);
  return wait_for(daemon_process_.get(), POLLIN, Lifeline::kAnswerWithin);
}

void Connection::check_daemon(bool waiting, bool exposed) {
  const Clock::time_point now = Clock::now();
  std::string message;
  try {
    const auto frame = lifeline_->receive();
    if (frame && frame->type == Quiet::kType) {
      fall_quiet();
    } else if (frame) {
      message = frame->type == Failure::kType ? wire::decode<Failure>(frame->body).message : "";
      if (message.empty()) give_up("it sent an unexpected message");
    } else if (control_->status() != UCS_OK) {
      give_up("UCX reports: " + lower_case(ucs_status_string(control_->status())));
    }
    if (message.empty() && (waiting || gave_up_)) lifeline_->check_alive(now);
  } catch (const Error& error) {
    message = sformat("{} lost {}: {}", endpoint_.host, name(), error.what());
    if (error.code() != Errc::closed && exposed && !memory_->can_shut_out() && !end_daemon()) {
      tell_last_words(message +
                      ". It could still write to this rank's buffers, so the rank ends here.");
      std::quick_exit(EXIT_FAILURE);
    }
  }
  if (message.empty()) return;
  memory_->stop();
  control_.reset();
  worker_.reset();  // on DC, what the daemon writes through belongs to the worker
  throw Error(Errc::closed, message);
}

}  // namespace dpuo::client
