// Stands in for libFuzzer in an ordinary build: runs each seed, each of its prefixes, and seeded
// mutations of it.
#include <cstdio>
#include <random>

#include "common/sys/file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

int main(int argc, char** argv) {
  constexpr int kMutations = 1000;
  std::mt19937 random(1);
  size_t runs = 0;
  const auto run = [&](const std::string& input) {
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(input.data()), input.size());
    ++runs;
  };
  for (int folder = 1; folder < argc; ++folder) {
    for (const std::string& name : dpuo::list_folder(argv[folder])) {
      const std::string seed = dpuo::read_file(std::string(argv[folder]) + "/" + name, 1 << 20);
      for (size_t size = 0; size <= seed.size(); ++size) run(seed.substr(0, size));
      for (int i = 0; i < kMutations && !seed.empty(); ++i) {
        std::string input = seed;
        for (int edit = 0; edit <= i % 3; ++edit) {
          const char other = seed[random() % seed.size()];
          input[random() % input.size()] = i % 2 == 0 ? other : static_cast<char>(random());
        }
        run(input);
      }
    }
  }
  std::printf("%zu inputs\n", runs);
  return runs > 0 ? 0 : 1;
}
