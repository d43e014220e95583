#pragma once

#include <string>
#include <string_view>

#include "common/operation/operation.hpp"

// Ranks whose calls do not match end their session. Only the text of that failure reaches all of
// them, so it carries a label by which they know the one operation that is at fault.
namespace dpuo {

[[noreturn]] void fail_with_disagreement(const OperationId& id, const std::string& cause);

bool is_disagreement(std::string_view failure);
bool is_disagreement_about(std::string_view failure, const OperationId& id);

}  // namespace dpuo
