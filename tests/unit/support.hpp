#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>

#include "common/sys/error.hpp"
#include "common/sys/file.hpp"

namespace dpuo {

// EXPECT_TRUE(fails_with("text", [] { ... })): an Error is thrown, and its message holds the text.
inline testing::AssertionResult fails_with(std::string_view text,
                                           const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(text) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "wanted '" << text << "' in: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown; wanted '" << text << "'";
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    if (mkdtemp(path_.data()) == nullptr) fail_errno("mkdtemp");
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { remove_tree(path_); }

  [[nodiscard]] const std::string& path() const { return path_; }

  // Returns the file's path.
  std::string write(const std::string& name, std::string_view content, mode_t mode = 0600) const {
    std::string file = path_ + "/" + name;
    make_folders(parent_folder(file), 0700);
    replace_file(file, content, mode);
    return file;
  }

 private:
  std::string path_ = testing::TempDir() + "dpu-offload-test-XXXXXX";
};

}  // namespace dpuo
