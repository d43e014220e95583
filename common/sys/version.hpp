#pragma once

namespace dpuo {

// This release, as "1.0.0".
const char* release_version();

// The name of the library folder below the install prefix: "lib" or "lib64".
const char* library_folder();

}  // namespace dpuo
