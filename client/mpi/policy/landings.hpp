#pragma once

#include <map>
#include <span>

#include "client/mpi/policy/marker.hpp"
#include "client/mpi/thread_lock.hpp"

namespace dpuo::mpi {

// Where the host MPI puts what it matches. The marker and the DPU never write the same bytes at
// the same time, and no byte of a marker stays in the program's buffer.
enum class Landing : uint8_t {
  buffer,  // the program's; the DPU's half is late, and overwrites the marker
  head,    // a marker's worth goes to memory of ours, and the rest to the program's buffer
  copy,    // all goes to memory of ours
};

// Keeps a rank's pending receives from overwriting each other's markers. MPI forbids them to share
// a buffer, but programs that ignore the contents do so, as benchmarks of bandwidth.
//
// From the first overlap on, no further marker lands in the program's memory. The buffers in which
// one may still land are *exposed*, and other receives write around or after it.
class Landings {
 public:
  using Head = std::array<char, sizeof(Marker)>;

  // A receive's hold on its buffer, which is at least a marker long.
  class Claim {
   public:
    Claim(Landings& all, std::span<char> buffer, Landing wanted);
    ~Claim();
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;

    // The wanted one if that is safe.
    [[nodiscard]] Landing landing() const { return landing_; }
    // Call it when the host MPI is done with a buffer landing. `head` is null if no marker can have
    // come, and else gets the message's first bytes.
    void end_exposure(Head* head);
    // Whether no marker is still due in the buffer, so that the DPU may write to it.
    bool is_clear() { return all_.is_clear(buffer_); }
    void write(std::span<const char> bytes);

   private:
    Landings& all_;
    std::span<char> buffer_;
    Landing landing_;
    bool is_listed_ = false;
  };

  explicit Landings(bool threaded) : mutex_(threaded) {}

  // For a blocking receive, which needs no claim if its marker may land in its buffer.
  bool may_expose(std::span<char> buffer);

 private:
  struct Listed {
    size_t bytes;
    bool exposed;
    std::optional<Head> rescued;
  };
  using List = std::map<char*, Listed>;

  // The first listed buffer that ends after `address`.
  List::iterator first_after(char* address);
  bool is_clear(std::span<char> range);
  static void rescue_marker(List::value_type& entry);

  ThreadLock mutex_;
  List list_;  // the buffers from before the first overlap, which so are disjoint
  bool has_overlapped_ = false;
};

}  // namespace dpuo::mpi
