#include "common/operation/disagreement.hpp"

#include "common/sys/error.hpp"

namespace dpuo {
namespace {

constexpr std::string_view kLabelStart = "(mismatched call ";

std::string label_of(const OperationId& id) {
  return sformat("{}{:x})", kLabelStart, mix(mix(id.group, id.sequence), id.round));
}

}  // namespace

void fail_with_disagreement(const OperationId& id, const std::string& cause) {
  fail(Errc::invalid, "{} {}", cause, label_of(id));
}

bool is_disagreement(std::string_view failure) {
  return failure.find(kLabelStart) != std::string_view::npos;
}

bool is_disagreement_about(std::string_view failure, const OperationId& id) {
  return failure.find(label_of(id)) != std::string_view::npos;
}

}  // namespace dpuo
