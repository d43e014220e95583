#pragma once

#include <string>

namespace dpuo::ucx {

// The path of the libucp that ranks use: the one that this was built with, which is the one to
// match the DPUs', whatever UCX the program brings. Throws if there is none.
std::string locate_libucp();

// Whether the user has named that file.
bool libucp_is_chosen();

}  // namespace dpuo::ucx
