#include "client/session/wire_up.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "common/sys/crypto.hpp"

namespace dpuo::client {
namespace {

// An allgather moves records of one size. These never change, so that releases can tell each other
// apart.
constexpr size_t kIntroductionBytes = 192;
constexpr size_t kOutcomeBytes = 8;
constexpr size_t kFailureBytes = 768;
constexpr size_t kMaxNameBytes = 64;

struct Outcome {
  uint16_t version = kDataProtocol;
  bool failed = false;
  void fields(auto& io) { io(version, failed); }
};

struct Introduction {
  Outcome outcome;
  Service service;
  std::string session_key;  // from rank 0
  uint64_t host = 0;        // a hash of its name
  ucx::Transports transports = 0;
  bool avoids_staging = false;
  void fields(auto& io) { io(outcome, service, session_key, host, transports, avoids_staging); }
};

class Exchange {
 public:
  explicit Exchange(const dpuo_bootstrap& bootstrap) : bootstrap_(bootstrap) {}

  void gather(const auto& own, size_t bytes) {
    std::string record = wire::encode(own);
    record.resize(bytes);
    bytes_ = bytes;
    records_.assign(bytes * bootstrap_.size, '\0');
    if (bootstrap_.allgather(record.data(), records_.data(), bytes, bootstrap_.arg) != 0) {
      fail(Errc::system, "the allgather that was given to dpuo_init() failed");
    }
  }

  template <class Record>
  [[nodiscard]] Record of(uint32_t rank) const {
    return wire::decode<Record>(std::string_view(records_).substr(rank * bytes_, bytes_));
  }

  // Runs a step, whose failure stays with this rank until agree().
  Outcome attempt(const auto& step) {
    try {
      step();
      return {};
    } catch (const Error& error) {
      failure_ = {error.code(), error.what()};
    } catch (const std::exception& error) {
      failure_ = {Errc::system, error.what()};
    }
    failure_.message.resize(std::min(failure_.message.size(), kFailureBytes - 8));
    return {.failed = true};
  }

  // Looks at the outcomes that the last records begin with, and throws the first failure.
  void agree() {
    for (uint32_t rank = 1; rank < bootstrap_.size; ++rank) {
      if (of<Outcome>(rank).version == of<Outcome>(0).version) continue;
      fail(Errc::version, "rank 0 speaks protocol version {} and rank {} version {}",
           of<Outcome>(0).version, rank, of<Outcome>(rank).version);
    }
    for (uint32_t rank = 0; rank < bootstrap_.size; ++rank) {
      if (!of<Outcome>(rank).failed) continue;
      gather(failure_, kFailureBytes);
      const auto failure = of<Failure>(rank);
      throw Error(failure.code, failure.message);
    }
  }

 private:
  const dpuo_bootstrap& bootstrap_;
  std::string records_;
  size_t bytes_ = 0;
  Failure failure_;
};

Roster make_roster(const Exchange& exchange, uint32_t size) {
  Roster roster;
  std::unordered_map<uint64_t, uint32_t> index_of;
  for (uint32_t rank = 0; rank < size; ++rank) {
    Service service = exchange.of<Introduction>(rank).service;
    const auto [entry, added] = index_of.try_emplace(service.id, roster.services.size());
    if (added) roster.services.push_back(std::move(service));
    roster.service_of.push_back(entry->second);
  }
  if (roster.services.size() > kMaxServices) {
    fail(Errc::limit, "at most {} service processes can work together", kMaxServices);
  }
  return roster;
}

// A rank may come to need a second one, and each daemon needs one for every other.
size_t most_queue_pairs_on_a_dpu(const Roster& roster) {
  std::unordered_map<std::string, size_t> count;
  for (const Service& service : roster.services) count[service.dpu] += roster.services.size() - 1;
  for (const uint32_t service : roster.service_of) count[roster.services[service].dpu] += 2;
  size_t most = 0;
  for (const auto& [dpu, pairs] : count) most = std::max(most, pairs);
  return most;
}

ucx::Transports agree_on_transports(const Exchange& exchange, const Roster& roster) {
  constexpr size_t kFewQueuePairs = 32;  // all that a BlueField-3's function may have
  ucx::Transports allowed = ucx::kRdma | ucx::kTcp;
  bool avoids_staging = false;  // which works only on RC
  for (uint32_t rank = 0; rank < roster.service_of.size(); ++rank) {
    const auto introduction = exchange.of<Introduction>(rank);
    if ((allowed & introduction.transports) == 0) {
      fail(
          Errc::denied,
          "all ranks must use one UCX transport, but rank {} and {} may use only {}, and the ranks "
          "before it only {}. Check that every RDMA port is active, and UCX's settings are alike",
          rank, introduction.service.dpu,
          ucx::tls_value(introduction.transports & ~ucx::kSharedMemory), ucx::tls_value(allowed));
    }
    allowed &= introduction.transports;
    avoids_staging |= introduction.avoids_staging;
  }
  return ucx::choose_transports(
      allowed, !avoids_staging && most_queue_pairs_on_a_dpu(roster) > kFewQueuePairs);
}

std::vector<uint32_t> number_hosts(const Exchange& exchange, uint32_t size) {
  std::vector<uint32_t> host_of(size);
  std::unordered_map<uint64_t, uint32_t> index_of;
  for (uint32_t rank = 0; rank < size; ++rank) {
    const uint64_t host = exchange.of<Introduction>(rank).host;
    host_of[rank] = index_of.try_emplace(host, index_of.size()).first->second;
  }
  return host_of;
}

}  // namespace

WiredUp wire_up(const dpuo_bootstrap& bootstrap, const std::function<void(Connection&)>& prepare) {
  if (bootstrap.rank >= bootstrap.size || bootstrap.allgather == nullptr) {
    fail(Errc::invalid, "a bootstrap needs a rank below its size, and an allgather");
  }
  if (bootstrap.size > kMaxRanks) fail(Errc::limit, "at most {} ranks can attach", kMaxRanks);

  WiredUp wired;
  Exchange exchange(bootstrap);
  Introduction own;
  own.outcome = exchange.attempt([&] {
    wired.connection = std::make_unique<Connection>(find_rank_endpoint(bootstrap.local_rank));
    own.service = wired.connection->service();
    own.service.dpu.resize(std::min(own.service.dpu.size(), kMaxNameBytes));
    const std::string& host = wired.connection->host();
    own.host = std::accumulate(host.begin(), host.end(), uint64_t{0}, mix);
    own.transports = wired.connection->transports();
    own.avoids_staging = wired.connection->daemon_avoids_staging();
    if (bootstrap.rank == 0) own.session_key = random_bytes(kKeyBytes);
  });
  exchange.gather(own, kIntroductionBytes);
  exchange.agree();

  wired.roster = make_roster(exchange, bootstrap.size);
  wired.roster.transports = agree_on_transports(exchange, wired.roster);
  const std::string key = exchange.of<Introduction>(0).session_key;
  wired.host_of = number_hosts(exchange, bootstrap.size);
  wired.ranks_key = hmac_sha256(key, "ranks' key");
  // This second round also keeps any daemon from calling a peer that has yet to hear of the
  // session.
  const Outcome joined = exchange.attempt([&] {
    wired.connection->join(key, bootstrap.rank, wired.roster);
    prepare(*wired.connection);
  });
  exchange.gather(joined, kOutcomeBytes);
  exchange.agree();
  return wired;
}

}  // namespace dpuo::client
