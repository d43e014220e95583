#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dpuo {

// Keeps empty pieces: split("a,,b", ',') has three.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);
std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);

// Decimal digits only: no sign, no spaces.
std::optional<uint64_t> parse_number(std::string_view text);

// A number of bytes with an optional K, M or G (powers of 1024), as "64K", "64 KiB" or "1.5M".
// A part of a byte is dropped.
std::optional<uint64_t> parse_size(std::string_view text);

// For people: "1.5 MiB".
std::string format_bytes(uint64_t bytes);

// Untrusted text made fit for a message: in quotes, shortened, with odd bytes escaped.
std::string in_quotes(std::string_view text);

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view text);

// An environment variable; nothing if it is unset or empty.
std::optional<std::string> get_variable(const char* name);

}  // namespace dpuo
