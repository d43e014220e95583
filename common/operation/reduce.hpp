#pragma once

#include <cstddef>

#include "common/operation/operation.hpp"

namespace dpuo {

// into[i] = into[i] op from[i]. The two are aligned for the type and do not overlap.
using Reducer = void (*)(char* into, const char* from, size_t bytes);

// For a type and operation that validate() accepts.
Reducer reducer_for(Element type, ReduceOp op);

}  // namespace dpuo
