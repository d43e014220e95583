#pragma once

#include <string>
#include <string_view>

#include "common/sys/error.hpp"
#include "common/sys/file.hpp"

namespace dpuo {

inline constexpr size_t kMaxConfigBytes = size_t{32} << 20;

// Undoes what editors do to a file: byte-order marks, UTF-16, and CRLF or CR line ends.
std::string plain_text(std::string_view saved);

// Returns what `parse` makes of the file's content and path.
auto read_config(const std::string& path, const auto& parse) {
  try {
    return parse(read_file(path, kMaxConfigBytes), path);
  } catch (const std::bad_alloc&) {
    fail(Errc::limit, "{} is too large for the memory that this process may use", path);
  }
}

}  // namespace dpuo
