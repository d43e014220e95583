#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "client/mpi/host.hpp"
#include "client/mpi/thread_lock.hpp"
#include "common/operation/operation.hpp"

namespace dpuo::mpi {

struct Letter {
  explicit Letter(uint64_t size) : bytes(new char[size]), length(size) {}
  Letter(std::shared_ptr<char[]> data, uint64_t size) : bytes(std::move(data)), length(size) {}

  [[nodiscard]] Letter part(Extent extent) const {
    return {{bytes, bytes.get() + extent.offset}, extent.bytes};
  }

  std::shared_ptr<char[]> bytes;
  uint64_t length;
};

// Carries an operation's bytes through the host MPI when the DPUs no longer do. A sender never
// waits for a letter to be read, since its receiver may have had the bytes from the DPU after all.
// Ranks are world ranks.
class Mail {
 public:
  Mail(MPI_Comm world, bool threaded) : world_(world), mutex_(threaded) {}

  void send(uint32_t to, const OperationId& id, Letter letter);
  // Takes note of what has come and gone.
  void poll();
  // Nothing until it is whole. Its memory is taken at the first call after it has come.
  std::optional<Letter> receive(uint32_t from, const OperationId& id);
  // For MPI_Finalize: reads and drops all. Returns whether nothing is under way here.
  bool drain();

  bool has_heard_from(uint32_t rank);
  // Whether a rank that runs ahead of its receivers should wait.
  bool is_full();

 private:
  struct Header {
    OperationId id;
    uint64_t length = 0;
  };
  struct Outgoing {
    Header header;
    Letter letter;
    std::array<MPI_Request, 2> requests{MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  };
  struct Incoming {
    uint64_t length = 0;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Request request = MPI_REQUEST_NULL;
    std::optional<Letter> letter;
  };

  static bool read(Incoming& incoming);

  MPI_Comm world_;
  ThreadLock mutex_;
  std::list<Outgoing> outgoing_;
  uint64_t outgoing_bytes_ = 0;
  std::multimap<std::pair<uint32_t, OperationId>, Incoming> incoming_;
  std::set<uint32_t> heard_;
};

}  // namespace dpuo::mpi
