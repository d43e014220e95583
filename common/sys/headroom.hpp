#pragma once

namespace dpuo {

// Throws Errc::limit, with the limit's name, if this process is close to the end of its descriptors
// or its address space. UCX meets those ends with floods of messages, and can hang.
void check_headroom();

}  // namespace dpuo
