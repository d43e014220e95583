#pragma once

#include "client/mpi/recovery/recovery.hpp"

namespace dpuo::mpi {

class Communicator;

// Whether the DPU writes over an operation's input, so that a Redo needs a copy from before.
bool overwrites_input(const Operation& operation);
Letter copy_input(const client::Description& description);

// A collective that is done by Mail: each rank sends its input straight to all that need it. The
// host MPI's own collective cannot serve, since the ranks learn of a failure at different calls.
class Redo {
 public:
  struct Arithmetic {
    MPI_Datatype type;
    MPI_Op op;
  };
  // How far the DPU has got with it on this rank.
  enum class Reached : uint8_t { nothing, post, result };

  // `description` must outlive it.
  Redo(Communicator& comm, const client::Description& description, const OperationId& id,
       Arithmetic arithmetic, const Letter& input, Reached reached);

  // Returns whether it has ended.
  bool advance();
  // Whether a rank has sent more than this one expects.
  [[nodiscard]] bool is_truncated() const { return truncated_; }

 private:
  void send(const Letter& input);
  bool take_block(uint32_t peer);
  bool take_operand(uint32_t peer);
  void write(Extent extent, const Letter& letter) const;

  Communicator& comm_;
  const client::Description& description_;
  OperationId id_;
  Arithmetic arithmetic_;
  Reached reached_;
  Deadline deadline_{Recovery::kPatience};
  std::list<uint32_t> awaited_;  // ranks of the communicator
  std::optional<Letter> sum_;
  bool truncated_ = false;
};

}  // namespace dpuo::mpi
