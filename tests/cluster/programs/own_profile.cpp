// Prints the site's profile as this task gets it.
#include <cstdio>

#include "config/job/rank_setup.hpp"

int main() {
  const dpuo::Profile profile = dpuo::rank_profile();
  if (profile.rows.empty()) std::puts("no profile");
  for (const dpuo::Profile::Row& row : profile.rows) {
    std::printf("%s %lu: %lu %lu %lu %lu\n", row.kind.c_str(), row.bytes, row.host_alone,
                row.dpu_alone, row.host_beside, row.dpu_beside);
  }
}
