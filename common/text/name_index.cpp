#include "common/text/name_index.hpp"

#include "common/sys/error.hpp"
#include "common/text/host_list.hpp"
#include "common/text/text.hpp"

namespace dpuo {
namespace {

std::string key_of(std::string_view name) {
  if (name.ends_with('.')) name.remove_suffix(1);
  return lower_case(name);
}

}  // namespace

const NameIndex::Entry* NameIndex::match(const std::string& key) const {
  if (const auto whole = entries_.find(key); whole != entries_.end()) return &whole->second;
  const auto bare = entries_.find(std::string(short_name(key)));
  return bare != entries_.end() && bare->second.kind == Kind::listed ? &bare->second : nullptr;
}

std::optional<size_t> NameIndex::add(std::string_view name, size_t value) {
  const std::string key = key_of(name);
  if (const Entry* earlier = match(key)) return earlier->value;
  entries_.emplace(key, Entry{value, Kind::listed});
  if (const std::string_view bare = short_name(key); bare != key) {
    const auto added = entries_.emplace(bare, Entry{value, Kind::short_form});
    if (!added.second) added.first->second.kind = Kind::shared_short_form;
  }
  return std::nullopt;
}

std::optional<size_t> NameIndex::find(std::string_view name) const {
  const Entry* entry = match(key_of(name));
  if (entry == nullptr) return std::nullopt;
  if (entry->kind == Kind::shared_short_form) {
    fail(Errc::invalid, "{} is listed in several domains; use its full name", in_quotes(name));
  }
  return entry->value;
}

}  // namespace dpuo
