#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace dpuo {

// Finds machines by name. Names match whole and in any letter case, and a short name matches a
// fully qualified one; names in two different domains do not match.
class NameIndex {
 public:
  // Adds the name, unless it matches one that is there: then returns that one's value.
  std::optional<size_t> add(std::string_view name, size_t value);

  // Throws Errc::invalid if a short name matches several.
  [[nodiscard]] std::optional<size_t> find(std::string_view name) const;

 private:
  enum class Kind { listed, short_form, shared_short_form };
  struct Entry {
    size_t value;
    Kind kind;
  };
  [[nodiscard]] const Entry* match(const std::string& key) const;

  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace dpuo
