#include "spank/given_option.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

namespace dpuo::spank {
namespace {

// By the number that Slurm hands back.
std::vector<GivenOption*>& all_options() {
  static std::vector<GivenOption*> options;
  return options;
}

}  // namespace

GivenOption::GivenOption(std::string name, std::string argument, std::string usage, Value value)
    : name_(std::move(name)),
      argument_(std::move(argument)),
      usage_(std::move(usage)),
      entry_{name_.data(),
             argument_.data(),
             usage_.data(),
             value,
             static_cast<int>(all_options().size()),
             on_option} {
  all_options().push_back(this);
}

int GivenOption::on_option(int id, const char* value, int /*remote*/) noexcept {
  try {
    GivenOption& option = *all_options().at(id);
    option.given_ = value != nullptr ? value : "";
    option.untaken_.push_back(*option.given_);
    return 0;
  } catch (const std::exception&) {
    return -1;
  }
}

void GivenOption::register_with(const Call& call) {
  spank_option_register(call.spank, &entry_);
}

std::vector<std::string> GivenOption::take_all() {
  // Slurm calls on_option for an inherited value too, before it reads the command line.
  // It does both again for each component of a heterogeneous job.
  std::vector<std::string> values = std::exchange(untaken_, {});
  if (std::getenv(inherited_variable().c_str()) != nullptr && !values.empty())
    values.erase(values.begin());
  return values;
}

std::optional<std::string> GivenOption::take_last() {
  const std::vector<std::string> values = take_all();
  return values.empty() ? std::nullopt : std::optional(values.back());
}

std::string GivenOption::inherited_variable() const {
  std::string variable = "SLURM_SPANK__SLURM_SPANK_OPTION_dpu_offload_" + name_;
  std::replace(variable.begin(), variable.end(), '-', '_');
  return variable;
}

}  // namespace dpuo::spank
