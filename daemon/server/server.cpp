#include "daemon/server/server.hpp"

#include <csignal>

#include "common/sys/crypto.hpp"
#include "common/sys/log.hpp"
#include "common/sys/signals.hpp"
#include "common/sys/socket.hpp"
#include "common/sys/spin.hpp"

namespace dpuo::daemon {
namespace {

using namespace std::chrono_literals;

constexpr auto kSpinTime = 100us;
// Over the turns of a few daemons on one core, and under Linux's time slice on 8 cores or more.
constexpr auto kLongYield = 2500us;
constexpr auto kLongTurn = 30us;
constexpr auto kSocketInterval = 25us;  // a grant may come that way
constexpr auto kTickInterval = 250ms;   // finding a silent peer may take three more than its limit
constexpr size_t kMaxSessions = 256;
constexpr size_t kMaxEpitaphs = 64;

}  // namespace

Server::Server(Startup startup)
    : resources_(startup),
      id_(wire::decode<uint64_t>(random_bytes(sizeof id_))),
      gate_(resources_.poller, *this, std::move(startup.listeners),
            {id_, startup.setup.dpu, startup.peer_address, startup.setup.peer_port}),
      signals_(catch_signals({SIGTERM, SIGINT})),
      signal_watch_(resources_.poller, signals_.get(), [this] { stopping_ = true; }),
      agent_(std::move(startup.agent)) {
  if (agent_)
    agent_watch_.emplace(resources_.poller, agent_.get(), [this] { agent_spoke_ = true; });
}

void Server::run() {
  resources_.warm_up();
  Spin spin(kSpinTime, kLongYield);
  Clock::time_point last_work;
  Clock::time_point last_sockets;
  for (Clock::time_point now = Clock::now(); !stopping_;) {
    if (now - last_sockets > kSocketInterval) {
      resources_.poller.poll(0);
      last_sockets = now;
      if (now >= next_tick_.at()) {
        next_tick_ = kTickInterval;
        gate_.tick();
        for (const auto& [id, session] : sessions_) session->tick(now);
      }
    }
    const bool worked = progress(now);
    const Clock::time_point after = Clock::now();
    if (worked) last_work = after;
    if (spin.pays(last_work, after)) {
      // Service processes may share a core, and the other may be what we wait for.
      now = !worked || after - now > kLongTurn ? spin.yield(after) : after;
    } else {
      if (!worked) sleep();
      now = Clock::now();
    }
  }
  const Failure stopped{Errc::closed,
                        sformat("the daemon on {} was stopped", resources_.setup.dpu)};
  for (const auto& [id, session] : sessions_) session->abort(stopped);
  send_counters();
}

bool Server::progress(Clock::time_point now) {
  bool worked = gate_.progress();
  for (auto entry = sessions_.begin(); entry != sessions_.end();) {
    worked |= progress(*entry->second, now);
    if (!entry->second->ended()) {
      ++entry;
      continue;
    }
    send_counters();
    entry = sessions_.erase(entry);
    if (sessions_.empty()) resources_.rest();
    worked = true;
  }
  if (std::exchange(agent_spoke_, false)) serve_agent();
  if (resources_.counters_due) send_counters();
  return worked;
}

bool Server::progress(Session& session, Clock::time_point now) {
  Failure failure;
  try {
    return session.progress(now);
  } catch (const Error& error) {
    failure = {error.code(), error.what()};
  } catch (const std::bad_alloc&) {
    failure = {Errc::limit, "the daemon is out of memory; see memory_max in agent.toml"};
  } catch (const std::exception& error) {
    failure = {Errc::system, error.what()};
  }
  // What went wrong elsewhere, or with a link, names its DPU already.
  if (failure.code != Errc::closed) {
    failure = {Errc::closed, sformat("{}: {}", resources_.setup.dpu, failure.message)};
  }
  log_warning("session", "{}", failure.message);
  session.abort(failure);
  if (epitaphs_.size() == kMaxEpitaphs) epitaphs_.pop_front();
  epitaphs_.push_back({session.id(), session.key(), std::move(failure)});
  return true;
}

void Server::sleep() {
  if (sessions_.empty() && gate_.empty()) return resources_.poller.poll(-1);
  Clock::time_point until = next_tick_.at();
  for (const auto& [id, session] : sessions_) {
    if (!session->arm()) return;
    until = std::min(until, session->executor().next_early());
  }
  resources_.poller.poll_until(until);
}

void Server::serve_agent() {
  if (!agent_frames_.read_from(agent_.get())) stopping_ = true;
  while (const auto frame = agent_frames_.next()) {
    frame->expect(CountersQuery::kType);
    send_counters();
  }
}

void Server::send_counters() {
  resources_.counters_due = false;
  if (!agent_) return;
  try {
    send_message(agent_.get(), resources_.counters, 1s);
  } catch (const Error& error) {
    log_debug("agent", "cannot report to the agent: {}", error.what());
    stopping_ = true;
  }
}

const Server::Epitaph& Server::epitaph_of(uint64_t session) const {
  for (const Epitaph& epitaph : epitaphs_) {
    if (epitaph.session == session) return epitaph;
  }
  fail(Errc::not_found, "it does not serve these ranks: they have finalized, or it was restarted");
}

std::string Server::key_for(const Hello& hello) {
  if (hello.session == 0) return resources_.setup.secret;
  const auto found = sessions_.find(hello.session);
  return found != sessions_.end() ? found->second->key() : epitaph_of(hello.session).key;
}

DaemonMeans Server::means_towards(const Fd& socket) {
  return {resources_.means(local_address(socket.get())), resources_.unstaged};
}

void Server::admit_rank(Fd& socket, const std::string& session_key, Join join) {
  const uint64_t id = session_id(session_key);
  if (!sessions_.contains(id)) {
    if (sessions_.size() >= kMaxSessions) {
      fail(Errc::limit, "the daemon already serves {} programs at once", kMaxSessions);
    }
    const Resources::Network& network =
        resources_.network(join.roster.transports, local_address(socket.get()));
    sessions_.emplace(id, std::make_unique<Session>(resources_, network, session_key,
                                                    std::move(join.roster), id_));
  }
  sessions_[id]->admit_rank(socket, join);
  log_debug("attach", "rank {} joined session {:x}", join.rank, id);
}

void Server::admit_peer(Fd& socket, const Hello& hello) {
  const auto found = sessions_.find(hello.session);
  if (found != sessions_.end()) return found->second->admit_peer(socket, hello.service);
  const Failure& failure = epitaph_of(hello.session).failure;
  throw Error(failure.code, failure.message);
}

}  // namespace dpuo::daemon
