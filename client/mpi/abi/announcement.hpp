#pragma once

// How a rank shows the others that it has the interposer. As the MPI connects to its process
// manager, we put a key there. No rank leaves MPI_Init before all have come that far, so afterwards
// a missing key means a missing interposer, however slow a rank is.
namespace dpuo::mpi {

// Raise it, in both, with any change to what ranks say to each other. In PMI, where all ranks share
// one table, the rank's number follows the key.
inline constexpr int kInterposerVersion = 3;
inline constexpr const char* kPresenceKey = "dpu-offload.3.";

// Where this rank's key went. With neither, it did not go out.
struct Announcement {
  void* pmix_get = nullptr;   // PMIx_Get of the MPI's own PMIx
  char mpi_keys[8][64] = {};  // some that went out with ours; the rest are empty
  bool sent_at_once = false;  // as PMIx started, and not with the MPI's own keys
  int pmi_socket = -1;
  int pmi_version = 0;
};

}  // namespace dpuo::mpi
