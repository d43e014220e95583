// Usage: mpi_cases CASE...    Rank 0 prints "CASE: ok on N ranks" for each.
#include <algorithm>
#include <map>
#include <string>

#include "tests/mpi/support.hpp"

namespace dpuo::test {
namespace {

std::map<std::string, void (*)()>& cases() {
  static std::map<std::string, void (*)()> all;
  return all;
}

}  // namespace

Case::Case(const char* name, void (*body)()) {
  cases()[name] = body;
}

}  // namespace dpuo::test

int main(int argc, char** argv) {
  using namespace dpuo::test;
  const auto has_threads = [](const std::string& name) { return name.starts_with("threads"); };
  if (std::any_of(argv + 1, argv + argc, has_threads)) {
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    EXPECT(provided == MPI_THREAD_MULTIPLE);
  } else {
    MPI_Init(&argc, &argv);
  }
  for (int i = 1; i < argc; ++i) {
    EXPECT(cases().count(argv[i]) == 1);
    cases()[argv[i]]();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank_in() == 0) std::printf("%s: ok on %d ranks\n", argv[i], size_of());
    std::fflush(stdout);
  }
  MPI_Finalize();
}
