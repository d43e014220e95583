#pragma once

#include <cstdint>

// The module that reads debug information. It is apart, so that only a rank that names call sites
// loads libdw.
namespace dpuo::mpi {

// Longer names are cut, and what is unknown stays empty.
struct SourceLine {
  char function[256] = "";
  char file[1024] = "";
  int line = 0;
};

inline constexpr const char* kSourceLinesModule = "source_lines.so";
inline constexpr const char* kFindSourceLineSymbol = "dpuo_find_source_line_v1";
using FindSourceLine = void(const char* object, uint64_t offset, SourceLine* found);

}  // namespace dpuo::mpi
