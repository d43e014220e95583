#include "client/mpi/completion/handle_map.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace dpuo::mpi {
namespace {

TEST(HandleMap, AgreesWithAnOrderedMapAsItGrowsAndShrinks) {
  std::mt19937 random(1);
  HandleMap<int, int> map;
  std::map<int, int> reference;
  const auto value_of = [](const auto& pointer) { return pointer ? *pointer : -1; };
  for (int step = 0; step < 100'000; ++step) {
    const int handle = static_cast<int>(random() % 2000) * 4096;
    const int before = reference.contains(handle) ? reference[handle] : -1;
    ASSERT_EQ(value_of(map.find(handle)), before);
    if (static_cast<int>(random() % 100'000) > step) {
      ASSERT_EQ(value_of(map.insert(handle, std::make_unique<int>(step))), before);
      reference[handle] = step;
    } else {
      ASSERT_EQ(value_of(map.extract(handle)), before);
      reference.erase(handle);
    }
    ASSERT_EQ(map.empty(), reference.empty());
  }
}

}  // namespace
}  // namespace dpuo::mpi
