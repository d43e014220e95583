#pragma once

#include <future>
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
  // For a thread that MPI_Finalize waits for. The program may call that from a destructor, under
  // the dynamic linker's lock, so another thread looks. What is late shows at a later call.
  std::vector<NamedSite> name_in_time(std::span<const CallSite> sites);

 private:
  using Places = std::map<std::pair<std::string, uint64_t>, SourcePlace>;

  static Places look_up_all(const std::string& folder, Places places);
  Places unknown_among(std::span<const CallSite> sites);
  [[nodiscard]] std::vector<NamedSite> as_known(std::span<const CallSite> sites) const;

  std::string folder_;
  Places known_;
  std::future<Places> coming_;
};

}  // namespace dpuo::mpi
