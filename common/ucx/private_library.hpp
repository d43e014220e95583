#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/sys/fd.hpp"

namespace dpuo::ucx {

// A library loaded from an edited copy in memory, so that it and a library of the same name in the
// process never see each other. Unlike dlmopen this keeps one C library and one CUDA driver, and
// unlike RTLD_DEEPBIND it keeps the program's malloc. It is never unloaded.
class PrivateLibrary {
 public:
  // Gives the private library to use for a dependency, or null to leave that one to the linker.
  using FindDependency = std::function<const PrivateLibrary*(const std::string& soname)>;
  using Addresses = std::map<std::string, void*, std::less<>>;

  // Throws if writing the copy would cost the process a SIGXFSZ.
  static void check_room_for(const std::string& path);

  explicit PrivateLibrary(std::string path) : path_(std::move(path)) {}

  // The library gets `replacements` in place of what it imports under those names. Its symbols are
  // hidden from dlsym, except `visible`. Its constructors may use this object.
  void load(const FindDependency& find_dependency, const Addresses& replacements,
            std::string_view visible);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::string& path_of_copy() const { return path_of_copy_; }
  [[nodiscard]] void* handle() const;                     // null unless it is loaded
  [[nodiscard]] void* find(std::string_view name) const;  // also in its private dependencies

 private:
  void rename(char* soname) const;

  std::string path_;
  std::string path_of_copy_;
  Fd copy_;                     // stays open, since debuggers read the library through it
  mutable uintptr_t base_ = 0;  // asked for at first use, which may be before load() returns
  std::map<std::string, uintptr_t, std::less<>> offsets_;
  std::vector<const PrivateLibrary*> dependencies_;
};

}  // namespace dpuo::ucx
