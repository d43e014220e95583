#include "client/mpi/report/function_names.hpp"

#include <cctype>

#include "common/text/format.hpp"
#include "common/text/text.hpp"

namespace dpuo::mpi {

std::string function_name(Kind kind, policy::Form form) {
  std::string name = sformat("{}{}{}", form == policy::Form::non_blocking ? "i" : "", name_of(kind),
                             form == policy::Form::persistent ? "_init" : "");
  name[0] = static_cast<char>(std::toupper(name[0]));
  return "MPI_" + name;
}

std::optional<std::pair<Kind, policy::Form>> kind_of_function(std::string_view name) {
  const std::string lower = lower_case(name);
  std::string_view rest = lower;
  const auto cut = [&](std::string_view start, std::string_view end) {
    if (!rest.starts_with(start) || !rest.ends_with(end)) return false;
    rest = rest.substr(start.size(), rest.size() - start.size() - end.size());
    return true;
  };
  cut("mpi_", "");
  cut("", "_c");
  policy::Form form = cut("i", "") ? policy::Form::non_blocking : policy::Form::blocking;
  if (cut("", "_init")) form = policy::Form::persistent;
  if (rest == "ssend" || rest == "bsend" || rest == "rsend" || rest.starts_with("sendrecv"))
    rest = "send";
  if (rest == "mrecv") rest = "recv";
  for (const Traits& traits : all_traits()) {
    if (rest == traits.name) return std::pair(traits.kind, form);
  }
  return std::nullopt;
}

}  // namespace dpuo::mpi
