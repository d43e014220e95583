#pragma once

#include <cstddef>
#include <functional>

namespace dpuo {

inline constexpr size_t kMaxParallel = 64;

// Calls work(0) to work(count - 1), up to kMaxParallel at a time. When all have ended, throws the
// exception of the lowest that threw.
void in_parallel(size_t count, const std::function<void(size_t)>& work);

}  // namespace dpuo
