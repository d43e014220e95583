// Uses the MPI's own PMIx library, and so none of PMIx's macros, which may call into another.
#include <pmix_common.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <thread>

#include "client/mpi/startup/peers.hpp"
#include "common/sys/error.hpp"
#include "common/text/text.hpp"

namespace dpuo::mpi {
namespace {

constexpr const char* kRefresh = "pmix.get.refresh";  // older headers lack its name

struct Fetched {
  pmix_status_t status = PMIX_SUCCESS;
  std::string text;  // if the value is a string
};

struct Server {
  pmix_status_t (*get)(const pmix_proc_t*, const char*, const pmix_info_t*, size_t, pmix_value_t**);
  std::string job;

  // By default it asks no other node.
  Fetched fetch(int rank, const char* key, const char* directive = PMIX_IMMEDIATE) const {
    pmix_proc_t process{};
    std::snprintf(process.nspace, sizeof process.nspace, "%s", job.c_str());
    process.rank = rank;
    pmix_info_t info{};
    std::snprintf(info.key, sizeof info.key, "%s", directive);
    info.value.type = PMIX_BOOL;
    info.value.data.flag = true;
    pmix_value_t* value = nullptr;
    Fetched fetched{get(&process, key, &info, 1, &value)};
    if (fetched.status != PMIX_SUCCESS || value == nullptr) return fetched;
    if (value->type == PMIX_STRING && value->data.string != nullptr) {
      fetched.text = value->data.string;
      std::free(value->data.string);
    }
    if (value->type == PMIX_BYTE_OBJECT) std::free(value->data.bo.bytes);
    std::free(value);
    return fetched;
  }

  [[nodiscard]] bool has(int rank, const char* key) const {
    return fetch(rank, key).status == PMIX_SUCCESS;
  }
};

// A refresh waits for whatever the rank has put. A plain request would wait for our very key.
pmix_status_t refresh(const Server& server, int rank) {
  return server.fetch(rank, kPresenceKey, kRefresh).status;
}

// Nothing if there is no answer within that many seconds. A suspended job does not use them up.
std::optional<pmix_status_t> refresh_within(uint64_t seconds, const Server& server, int rank) {
  std::packaged_task task([server, rank] {
    pmix_status_t status = PMIX_ERR_TIMEOUT;
    while (status == PMIX_ERR_TIMEOUT) status = refresh(server, rank);
    return status;
  });
  std::future<pmix_status_t> result = task.get_future();
  std::thread(std::move(task)).detach();
  for (uint64_t waited = 0; waited < seconds; ++waited) {
    if (result.wait_for(std::chrono::seconds(1)) == std::future_status::ready) return result.get();
  }
  return std::nullopt;
}

uint64_t slurms_limit_for_fences() {
  constexpr uint64_t kDefault = 300;
  const uint64_t limit = parse_number(get_variable("SLURM_PMIX_TIMEOUT").value_or("")).value_or(0);
  return limit == 0 ? kDefault : limit;
}

class PmixPeers : public Peers {
 public:
  PmixPeers(const Announcement& announcement, int own_rank)
      : server_{reinterpret_cast<decltype(Server::get)>(announcement.pmix_get),
                get_variable("PMIX_NAMESPACE").value_or("")},
        announcement_(announcement),
        own_rank_(own_rank) {}

  bool has_announced(int rank) override {
    if (server_.has(rank, kPresenceKey)) return true;
    // MPICH's relatives collect all keys, and a request about a rank that has put none would hang.
    if (announcement_.sent_at_once) return false;
    // Our server may not have this rank's keys yet: Open MPI need not collect them, and Slurm's
    // fence may not wait for other nodes.
    if (!has_address_of(rank) && ask_for_keys_of(rank) == PMIX_SUCCESS) return true;
    return server_.has(rank, kPresenceKey);
  }

  bool runs_version(int rank, int version) override {
    return server_.has(rank, sformat("dpu-offload.{}.", version).c_str());
  }

  std::string node_of(int rank) override { return host_of(rank); }

 private:
  [[nodiscard]] pmix_status_t ask_for_keys_of(int rank) const {
    if (host_of(rank) == host_of(own_rank_)) return refresh(server_, rank);
    // Slurm never answers for a node whose ranks have all ended.
    const uint64_t limit =
        server_.job.starts_with("slurm.") ? slurms_limit_for_fences() : UINT64_MAX;
    if (const auto status = refresh_within(limit, server_, rank)) return *status;
    fail(Errc::timeout,
         "Slurm has had no word of rank {} for {} s (SLURM_PMIX_TIMEOUT). It has not called "
         "MPI_Init, or has ended without the MPI interposer",
         rank, limit);
  }

  [[nodiscard]] std::string host_of(int rank) const {
    return server_.fetch(rank, PMIX_HOSTNAME).text;
  }

  // Our key would have come with it.
  [[nodiscard]] bool has_address_of(int rank) const {
    return std::ranges::any_of(announcement_.mpi_keys, [&](const char* key) {
      return key[0] != '\0' && server_.has(rank, key);
    });
  }

  Server server_;
  Announcement announcement_;
  int own_rank_;
};

}  // namespace

std::unique_ptr<Peers> peers_in_pmix(const Announcement& announcement, int own_rank) {
  return std::make_unique<PmixPeers>(announcement, own_rank);
}

}  // namespace dpuo::mpi
