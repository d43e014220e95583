#pragma once

#include <nlohmann/json.hpp>

#include "launcher/cli/output.hpp"

namespace dpuo::launcher {

using Json = nlohmann::ordered_json;

// Every JSON output is one object, with its format's version first.
inline void print_json(const std::string& name, const Json& value) {
  const Json whole{{"version", 1}, {name, value}};
  print(whole.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

// What print_json(name, ...) printed on another host, after whatever its login shell said; null if
// the text has none.
inline Json json_in(std::string_view text, const std::string& name) {
  const size_t start = std::min(text.find("{\n  \"version\""), text.size());
  const Json whole = Json::parse(text.substr(start), nullptr, false);
  return whole.contains(name) ? whole.at(name) : Json();
}

}  // namespace dpuo::launcher
