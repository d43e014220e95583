#include <array>
#include <optional>
#include <vector>

#include "client/mpi/startup/peers.hpp"
#include "client/mpi/startup/pmi_wire.hpp"
#include "common/sys/error.hpp"
#include "common/sys/socket.hpp"
#include "common/text/host_list.hpp"
#include "common/text/text.hpp"

namespace dpuo::mpi {
namespace {

// In "(vector,(0,2,4),(2,1,3))", each triple is a first node, a number of nodes, and the ranks on
// each of them. The list repeats until all ranks have a place.
std::optional<uint64_t> node_number(std::string_view mapping, uint64_t rank) {
  constexpr std::string_view kStart = "(vector,";
  if (!mapping.starts_with(kStart)) return std::nullopt;
  std::string digits(mapping.substr(kStart.size()));
  std::erase_if(digits, [](char c) { return c == '(' || c == ')'; });
  const std::vector<std::string_view> words = split(digits, ',');
  std::vector<std::array<uint64_t, 3>> triples(words.size() / 3);
  uint64_t round = 0;
  for (size_t i = 0; i < triples.size() * 3; ++i) {
    const std::optional<uint64_t> number = parse_number(words[i]);
    if (!number || *number > INT32_MAX) return std::nullopt;
    triples[i / 3][i % 3] = *number;
  }
  for (const auto& triple : triples) round += triple[1] * triple[2];
  if (round == 0) return std::nullopt;
  rank %= round;
  for (const auto& triple : triples) {
    if (rank < triple[1] * triple[2]) return triple[0] + rank / triple[2];
    rank -= triple[1] * triple[2];
  }
  return std::nullopt;
}

std::vector<std::string> nodes_of_step() {
  try {
    return expand_host_list(get_variable("SLURM_STEP_NODELIST").value_or(""));
  } catch (const Error&) {
    return {};  // the rank's number will have to do
  }
}

class PmiPeers : public Peers {
 public:
  PmiPeers(const Announcement& announcement, int own_rank)
      : client_(announcement.pmi_socket, announcement.pmi_version), own_rank_(own_rank) {}

  bool has_announced(int rank) override {
    const bool found = client_.get(sformat("{}{}", kPresenceKey, rank).c_str()) != nullptr;
    if (client_.broken()) fail(Errc::closed, "rank {} has lost its process manager", own_rank_);
    return found;
  }

  bool runs_version(int rank, int version) override {
    return client_.get(sformat("dpu-offload.{}.{}", version, rank).c_str()) != nullptr;
  }

  // PMI only numbers the nodes. Slurm's list names them, if it is right about this one.
  std::string node_of(int rank) override {
    const char* mapping = client_.job_attribute("PMI_process_mapping");
    if (mapping == nullptr) return "";
    const std::vector<std::string> nodes = nodes_of_step();
    const auto name = [&](int of) {
      const uint64_t number = node_number(mapping, of).value_or(UINT64_MAX);
      return number < nodes.size() ? nodes[number] : "";
    };
    const std::string own = name(own_rank_);
    const bool right = own == get_variable("SLURMD_NODENAME") || own == short_name(host_name());
    return right ? name(rank) : "";
  }

 private:
  PmiClient client_;
  int own_rank_;
};

}  // namespace

std::unique_ptr<Peers> peers_in_pmi(const Announcement& announcement, int own_rank) {
  return std::make_unique<PmiPeers>(announcement, own_rank);
}

}  // namespace dpuo::mpi
