#pragma once

#include <string>

#include "common/ucx/private_library.hpp"

namespace dpuo::ucx {

// Loads a UCX that the program cannot see, that hooks no memory call and that handles no signal.
const PrivateLibrary& load_private_ucx(const std::string& libucp);

}  // namespace dpuo::ucx
