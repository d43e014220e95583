#pragma once

#include <string>
#include <vector>

namespace dpuo::launcher {

// To standard output. Throws if it cannot be written.
void print(std::string_view text);

// Columns padded to a common width; the first row is the heading.
std::string format_table(const std::vector<std::vector<std::string>>& rows);

}  // namespace dpuo::launcher
