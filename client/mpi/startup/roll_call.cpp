// The ranks form a binomial tree, and each asks the process manager about its parent and children.
// Messages pass only between ranks that are both here, so the program never sees one, and nobody
// needs a time limit. Absent ranks cut the tree into parts, each of which borders on one of them.
#include "client/mpi/startup/roll_call.hpp"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <vector>

#include "client/mpi/core/host.hpp"
#include "client/mpi/startup/peers.hpp"
#include "common/protocol/handshake.hpp"
#include "common/sys/deadline.hpp"
#include "common/sys/log.hpp"
#include "common/sys/version.hpp"
#include "common/text/text.hpp"

namespace dpuo::mpi {
namespace {

constexpr int kRollTag = 0;
constexpr int kNobody = INT_MAX;
constexpr std::chrono::seconds kSilenceWorthANote{30};

// Null if the key has not gone out, or the MPI has not had the process manager pass it on.
std::unique_ptr<Peers> find_peers(const Announcement& announcement, int rank) {
  std::unique_ptr<Peers> peers;
  if (announcement.pmix_get != nullptr) {
    peers = peers_in_pmix(announcement, rank);
  } else if (announcement.pmi_version != 0) {
    peers = peers_in_pmi(announcement, rank);
  }
  return peers && peers->has_announced(rank) ? std::move(peers) : nullptr;
}

int parent_of(int rank) {
  return rank & (rank - 1);
}

std::vector<int> children_of(int rank, int size) {
  std::vector<int> children;
  for (int64_t bit = 1; (rank & bit) == 0 && rank + bit < size; bit *= 2) {
    children.push_back(static_cast<int>(rank + bit));
  }
  return children;
}

void send_rank(int value, int to) {
  check(PMPI_Send(&value, 1, MPI_INT, to, kRollTag, MPI_COMM_WORLD), "the roll call");
}

int receive_rank(int from) {
  int value = kNobody;
  check(PMPI_Recv(&value, 1, MPI_INT, from, kRollTag, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
        "the roll call");
  return value;
}

// The lowest of the absent ranks that border on this part of the tree, or kNobody.
int find_absent(Peers& peers, int rank, int size) {
  int absent = kNobody;
  std::vector<int> children;
  for (const int child : children_of(rank, size)) {
    if (peers.has_announced(child)) {
      children.push_back(child);
    } else {
      absent = std::min(absent, child);
    }
  }
  const bool has_parent = rank > 0 && peers.has_announced(parent_of(rank));
  if (rank > 0 && !has_parent) absent = parent_of(rank);

  for (const int child : children) absent = std::min(absent, receive_rank(child));
  if (has_parent) {
    send_rank(absent, parent_of(rank));
    absent = receive_rank(parent_of(rank));
  }
  for (const int child : children) send_rank(absent, child);
  return absent;
}

bool is_first_present(Peers& peers, int rank) {
  if (rank > 0 && peers.has_announced(parent_of(rank))) return false;
  for (int lower = 0; lower < rank; ++lower) {
    if (peers.has_announced(lower)) return false;
  }
  return true;
}

std::string describe_absence(Peers& peers, int rank) {
  const std::string node = peers.node_of(rank);
  const std::string who = sformat("{}rank {}", node.empty() ? "" : node + ": ", rank);
  for (int version = 1; version <= kInterposerVersion + 1; ++version) {
    if (version == kInterposerVersion || !peers.runs_version(rank, version)) continue;
    static_assert(kInterposerVersion == kDataProtocol);
    return sformat(
        "{} runs version {} of the MPI interposer, and others version {} ({} and release {}). Ask "
        "an administrator to finish the upgrade.",
        who, version, kInterposerVersion, release_of_protocol(static_cast<uint16_t>(version)),
        release_version());
  }
  return sformat(
      "{} runs without the MPI interposer. Ask an administrator whether the node has the "
      "plugin, of this release; also check that nothing resets LD_PRELOAD.",
      who);
}

// A rank without the interposer never joins this, but neither can its program receive any of it.
void meet_on_trust(int rank) {
  MPI_Request barrier = MPI_REQUEST_NULL;
  check(PMPI_Ibarrier(MPI_COMM_WORLD, &barrier), "MPI_Ibarrier");
  Deadline note_due = kSilenceWorthANote;
  for (int done = 0; done == 0; usleep(100)) {
    check(PMPI_Test(&barrier, &done, MPI_STATUS_IGNORE), "MPI_Test");
    if (done != 0 || !note_due.passed()) continue;
    note_due = Deadline::never();
    if (rank > 1) continue;  // two speak, since the silent one may be rank 0
    tell_user(sformat(
        "rank {} is still waiting for the others in MPI_Init. One is slow, or runs without the MPI "
        "interposer; this launcher cannot tell us which.",
        rank));
  }
}

}  // namespace

std::optional<Absence> call_the_roll(const Loader& loader, bool required) {
  const int rank = rank_in(MPI_COMM_WORLD);
  const int size = size_of(MPI_COMM_WORLD);
  if (size == 1) return std::nullopt;
  const std::unique_ptr<Peers> peers = find_peers(loader.announcement, rank);
  if (!peers && required) {
    meet_on_trust(rank);
    return std::nullopt;
  }
  if (!peers) {
    return Absence{
        "the way that this MPI starts does not show whether all ranks have the MPI interposer. "
        "With mode=require they are taken to have it.",
        rank == 0};
  }
  const int absent = find_absent(*peers, rank, size);
  if (absent == kNobody) return std::nullopt;
  return Absence{describe_absence(*peers, absent), is_first_present(*peers, rank)};
}

}  // namespace dpuo::mpi
