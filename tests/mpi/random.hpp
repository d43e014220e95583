#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace dpuo::test {

// SplitMix64: the same numbers under every compiler.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t x = state_ += 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }
  int below(size_t limit) { return static_cast<int>(next() % limit); }
  bool one_in(int n) { return below(n) == 0; }

  template <class Item>
  void shuffle(std::vector<Item>& items) {
    for (size_t i = items.size(); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
  }

 private:
  uint64_t state_;
};

inline uint64_t digest(const std::vector<char>& memory) {
  uint64_t hash = 0;
  for (const char byte : memory) hash = hash * 1099511628211 + static_cast<unsigned char>(byte);
  return hash;
}

}  // namespace dpuo::test
