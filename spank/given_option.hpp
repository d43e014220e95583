#pragma once

#include "spank/slurm.hpp"

namespace dpuo::spank {

// One of our options of srun, sbatch and salloc, and what Slurm has told of it. It must last as
// long as the process.
class GivenOption {
 public:
  enum Value { optional = 2, required = 1 };  // as spank_option has them

  GivenOption(std::string name, std::string argument, std::string usage, Value value);
  GivenOption(const GivenOption&) = delete;
  GivenOption& operator=(const GivenOption&) = delete;

  void register_with(const Call& call);
  // Once after each command line: its values there, without one that an enclosing job has passed
  // on.
  std::vector<std::string> take_all();
  std::optional<std::string> take_last();

  // The last value, wherever it came from.
  [[nodiscard]] const std::optional<std::string>& given() const { return given_; }
  // How sbatch and salloc pass it to the sruns inside.
  [[nodiscard]] std::string inherited_variable() const;
  spank_option* entry() { return &entry_; }

 private:
  static int on_option(int id, const char* value, int remote) noexcept;

  // Slurm wants these writable, though it writes to none.
  std::string name_;
  std::string argument_;
  std::string usage_;
  spank_option entry_;
  std::optional<std::string> given_;
  std::vector<std::string> untaken_;
};

}  // namespace dpuo::spank
