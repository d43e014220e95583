#pragma once

#include "launcher/exec/call.hpp"

namespace dpuo::launcher {

// Of whichever standard stream is a terminal; zeros if none is.
TerminalSize terminal_size();

// Stands in for a program on the DPU: passes this process's standard streams and signals on.
class Attendant {
 public:
  // From here on, signals are kept for the program.
  explicit Attendant(bool has_terminal);

  // Returns when the program has exited and all that it wrote is out. If it has left a child that
  // may write more, a child of ours goes on for that one.
  Exited attend(Call& call) const;

 private:
  bool has_terminal_;
  Fd signals_;
};

}  // namespace dpuo::launcher
