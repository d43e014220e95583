// What a rank asks of RDMA, as tests/verbs/verbs_spy.c sees it.
#include <dlfcn.h>

#include <cstdio>
#include <fstream>

#include "tests/mpi/support.hpp"

namespace dpuo::test {

MPI_CASE(count_registrations) {
  const auto* so_far = static_cast<const long*>(dlsym(RTLD_DEFAULT, "verbs_spy_registrations"));
  EXPECT(so_far != nullptr);
  const Ints send(static_cast<size_t>(kLarge) * size_of(), rank_in() + 1);
  Ints recv(send.size());
  const auto exchange = [&] {
    std::ranges::fill(recv, 0);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ialltoall(send.data(), kLarge, MPI_INT, recv.data(), kLarge, MPI_INT, MPI_COMM_WORLD,
                  &request);
    wait(&request);
    for (size_t i = 0; i < recv.size(); ++i) EXPECT(recv[i] == static_cast<int>(i / kLarge) + 1);
  };
  exchange();
  const long before = *so_far;
  for (int round = 0; round < 10; ++round) exchange();
  std::printf("%ld registrations in 10 exchanges\n", *so_far - before);
}

// Our private copies of libraries are files in memory.
MPI_CASE(no_cuda_module_of_ours) {
  Exchange(MPI_COMM_WORLD, kLarge).run();
  std::ifstream maps("/proc/self/maps");
  bool has_our_ucx = false;
  for (std::string line; std::getline(maps, line);) {
    if (line.find("memfd:libuc") == std::string::npos) continue;
    has_our_ucx = true;
    EXPECT(line.find("cuda") == std::string::npos && line.find("gda") == std::string::npos);
  }
  EXPECT(has_our_ucx);
}

}  // namespace dpuo::test
