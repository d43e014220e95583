#pragma once

#include <cstddef>

// The text protocols that Slurm's pmi2 plugin and Hydra speak on PMI_FD. The preloaded library uses
// this too, so it needs only libc. Every wait ends when the process manager closes the socket.
namespace dpuo::mpi {

bool send_whole(int socket, const char* bytes, size_t count);
// Returns 0 once the socket has closed or failed.
size_t receive_some(int socket, char* bytes, size_t room);

// Only for use while the MPI has no request of its own under way.
class PmiClient {
 public:
  PmiClient(int socket, int version);

  // Whether a call has gone unanswered.
  [[nodiscard]] bool broken() const { return broken_; }

  bool put(const char* key, const char* value);
  // These two return null if there is no such key. The text lasts until the next call.
  const char* get(const char* key);
  const char* job_attribute(const char* key);

 private:
  static constexpr size_t kMaxMessageBytes = 4096;  // a value has up to 1024

  // Returns whether the answer tells of success.
  __attribute__((format(printf, 2, 3))) bool call(const char* format, ...);
  bool receive_answer();
  [[nodiscard]] const char* field(const char* name) const;

  int socket_;
  int version_;
  bool broken_ = false;
  char table_[257] = "";
  char answer_[kMaxMessageBytes] = "";  // its items, each ended by a null
  size_t answer_bytes_ = 0;
};

}  // namespace dpuo::mpi
