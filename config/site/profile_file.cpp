#include "config/site/profile_file.hpp"

#include <algorithm>
#include <map>

#include "common/operation/traits.hpp"
#include "common/text/text.hpp"
#include "config/site/toml_table.hpp"

namespace dpuo {
namespace {

constexpr uint64_t kLargestBlock = uint64_t{1} << 32;
constexpr int64_t kLongestCallNs = int64_t{3600} * 1'000'000'000;

auto required(const TomlTable& table, std::string_view key, const auto& value) {
  if (!value) table.refuse(key, sformat("[[times]] needs the key {}", key));
  return *value;
}

std::string read_kind(const TomlTable& table) {
  std::vector<std::string> names;
  for (const Traits& traits : all_traits()) {
    if (traits.kind != Kind::recv) names.emplace_back(traits.name);  // it follows its send
  }
  const std::string given = required(table, "kind", table.text("kind"));
  std::string kind = lower_case(trim(given));
  if (std::find(names.begin(), names.end(), kind) == names.end()) {
    table.refuse("kind",
                 sformat("kind cannot be {}; valid: {}", in_quotes(given), join(names, ", ")));
  }
  return kind;
}

Profile::Row read_times(const TomlTable& table) {
  const auto time = [&](std::string_view key) {
    return required(table, key, table.large_number(key, 1, kLongestCallNs));
  };
  return {.kind = read_kind(table),
          .bytes = required(table, "bytes", table.size("bytes", 1, kLargestBlock)),
          .host_alone = time("host_alone_ns"),
          .dpu_alone = time("dpu_alone_ns"),
          .host_beside = time("host_beside_ns"),
          .dpu_beside = time("dpu_beside_ns")};
}

}  // namespace

Profile parse_profile(std::string_view content, const std::string& path) {
  std::map<std::pair<std::string, uint64_t>, Profile::Row> rows;
  TomlTable::parse(content, path, {"version", "times"}, [&](const TomlTable& top) {
    for (const TomlTable& table :
         top.tables("times", {"kind", "bytes", "host_alone_ns", "dpu_alone_ns", "host_beside_ns",
                              "dpu_beside_ns"})) {
      if (rows.size() == kMaxProfileRows) {
        table.refuse("kind", sformat("a profile is limited to {} [[times]]", kMaxProfileRows));
      }
      const Profile::Row row = read_times(table);
      if (!rows.try_emplace({row.kind, row.bytes}, row).second) {
        table.refuse("bytes", sformat("{} of {} bytes is listed twice", row.kind, row.bytes));
      }
    }
    if (rows.empty()) top.refuse("times", "the file has no [[times]] table");
  });
  Profile profile;
  for (const auto& entry : rows) profile.rows.push_back(entry.second);
  return profile;
}

}  // namespace dpuo
