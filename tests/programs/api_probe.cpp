// A rank that uses the C API under PMIx, for the cluster tests. It checks all data.
//
//   api-probe all        runs each collective once
//   api-probe small      the same with small blocks, for many ranks
//   api-probe loop NAME  repeats an alltoall; makes NAME.reached, and ends at NAME.released
//   api-probe late NAME  rank 0 posts an alltoall at once; the others wait for NAME.released
//   api-probe stop NAME  the same, and rank 0 stops itself once it has posted
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "common/sys/file.hpp"
#include "common/sys/last_words.hpp"
#include "tests/unit/data/post.hpp"

namespace dpuo::test {
namespace {

using dpu_offload::Group;

constexpr uint64_t kBlockBytes = 1 << 20;

void check(const Group& world, const Scenario& scenario) {
  if (scenario.is_right(world.rank())) return;
  throw std::runtime_error("WRONG DATA in " + scenario.text());
}

void run_all(const Group& world, uint64_t block_bytes) {
  for (const Kind kind : all_kinds()) {
    Scenario scenario(kind, world.size(), block_bytes, false, 1);
    post(world, scenario).wait();
    check(world, scenario);
  }
}

void loop(const Group& world, const std::string& name) {
  Scenario scenario(Kind::alltoall, world.size(), 4 * kBlockBytes, false, 1);
  std::vector<char>& recv = scenario.ranks[world.rank()].recv;
  for (uint32_t released = 0, round = 0; released == 0; ++round) {
    std::fill(recv.begin(), recv.end(), 0);
    post(world, scenario).wait();
    check(world, scenario);
    released = file_exists(name + ".released") ? 1 : 0;
    world.post(dpuo_iallreduce, DPUO_IN_PLACE, &released, 1, DPUO_UINT32, DPUO_LOR).wait();
    if (round == 0 && world.rank() == 0) create_file(name + ".reached", "", 0644);
  }
}

void late(const Group& world, const std::string& name, bool stop) {
  Scenario scenario(Kind::alltoall, world.size(), kBlockBytes, false, 1);
  while (world.rank() != 0 && !file_exists(name + ".released")) usleep(20000);
  dpu_offload::Request request = post(world, scenario);
  if (world.rank() == 0) {
    create_file(name + ".reached", "", 0644);
    if (stop) raise(SIGSTOP);
  }
  request.wait();
  check(world, scenario);
}

void run(const std::string& mode, const std::string& name) {
  const dpu_offload::Context context;
  const Group world = context.world();
  if (mode == "all" || mode == "small") {
    run_all(world, mode == "all" ? 300000 : 512);
  } else if (mode == "loop") {
    loop(world, name);
  } else {
    late(world, name, mode == "stop");
  }
  const auto line =
      sformat("rank {} of {} on {}: ok, {} operations by the {} path\n", world.rank(), world.size(),
              context.service(world.rank()).dpu, context.counters().operations,
              context.memory_path() == DPUO_PATH_DIRECT ? "direct" : "thread");
  std::fputs(line.c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace
}  // namespace dpuo::test

int main(int argc, char** argv) {
  try {
    dpuo::test::run(argc > 1 ? argv[1] : "all", argc > 2 ? argv[2] : "");
  } catch (const std::exception& error) {
    dpuo::tell_last_words(error.what());
    return 1;
  }
}
