#pragma once

#include <map>
#include <span>

#include "client/mpi/report/measurements.hpp"

namespace dpuo::mpi {

// As much as the program's symbols and debug information tell.
struct SourcePlace {
  std::string function;
  std::string file;
  int line = 0;
};

struct NamedSite {
  CallSite calls;
  SourcePlace place;
};

class SiteNames {
 public:
  // `folder` holds the module of source_lines.hpp.
  explicit SiteNames(std::string folder) : folder_(std::move(folder)) {}

  std::vector<NamedSite> name(std::span<const CallSite> sites);

 private:
  std::string folder_;
  std::map<std::pair<std::string, uint64_t>, SourcePlace> known_;
};

}  // namespace dpuo::mpi
