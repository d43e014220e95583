#include "common/sys/version.hpp"

namespace dpuo {

const char* release_version() {
  return DPUO_VERSION;
}

const char* library_folder() {
  return DPUO_LIBDIR;
}

}  // namespace dpuo
