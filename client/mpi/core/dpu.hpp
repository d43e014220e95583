#pragma once

#include <memory>

#include "client/session/handles.hpp"
#include "common/sys/error.hpp"

// The port through which requests see the DPU. `host` is the other, for the host MPI.
namespace dpuo::mpi {

// One rank's part in one run of a collective, or one end of a message.
struct Work {
  client::Group* group = nullptr;  // null for a message
  client::Description description;
  OperationId id;
};

class Run {
 public:
  using State = client::Request::State;
  using Match = client::Request::Match;

  virtual ~Run() = default;

  // In any state but `pending`, the program's buffers are free.
  virtual State state() = 0;
  // Whether all that need this rank's input have their results. Only a port that confirms knows.
  virtual State confirmation() { return state(); }

  // For a message: asks whether it has met its other half, and may withdraw it if not.
  virtual void inquire(bool withdraw) = 0;
  virtual Match match() = 0;
  // For a send: its bytes come from this copy unless they are moving already. The port keeps it.
  virtual void replace(std::shared_ptr<char[]> copy) = 0;

  // These two are for a run that is done.
  [[nodiscard]] virtual bool was_done_by_hosts() const { return false; }
  [[nodiscard]] virtual bool was_truncated() const { return false; }
};

using RunPtr = std::unique_ptr<Run>;

// No call of it waits for another rank, and a run needs no further call to move on.
class Dpu {
 public:
  // How far it reaches into the program's memory.
  struct Reach {
    bool direct = false;  // without this rank's thread
    bool device_memory = false;
  };

  virtual ~Dpu() = default;

  // After a failure the run is lost at once. Throws Errc::limit if its buffers cannot be opened.
  virtual RunPtr start(const Work& work) = 0;
  // All members give the same world ranks and tag.
  virtual client::Group make_group(std::vector<uint32_t> members, uint64_t tag) = 0;
  virtual void forget(const client::Group& group) = 0;
  // Takes in news, which then shows in the runs.
  virtual void progress() = 0;
  // Returns once it has failed with this cause, or with an earlier one.
  virtual void give_up(const std::string& cause) = 0;

  // Why runs are lost. Null while they are not.
  [[nodiscard]] virtual const Error* failure() const = 0;
  // Whether runs still succeed, but the host MPI would do them faster.
  [[nodiscard]] virtual bool is_standing_in() const { return false; }
  [[nodiscard]] virtual Reach reach() const = 0;
};

}  // namespace dpuo::mpi
