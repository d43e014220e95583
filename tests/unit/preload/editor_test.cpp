#include "client/mpi/preload/editor.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstring>
#include <fstream>

namespace dpuo::test {
namespace {

constexpr uintptr_t kWord = 0x0123456789abcdef;
constexpr size_t kLargestPage = 64 << 10;

// Two pages that the linker has made writable.
class Pages : public testing::Test {
 protected:
  Pages() {
    mpi::any_object([this](const dl_phdr_info& info) {
      program_ = mpi::LoadedObject(info);
      return true;
    });
    static char space[3 * kLargestPage];
    first_ = space + (kLargestPage - reinterpret_cast<uintptr_t>(space) % kLargestPage);
    second_ = first_ + getpagesize();
    std::memset(space, 0, sizeof space);
  }
  void TearDown() override { protect(PROT_READ | PROT_WRITE, PROT_READ | PROT_WRITE); }

  void protect(int first, int second) const {
    ASSERT_EQ(mprotect(first_, 1, first), 0);
    ASSERT_EQ(mprotect(second_, 1, second), 0);
  }

  void write(std::initializer_list<char*> words) const {
    mpi::Editor editor;
    for (char* word : words) {
      EXPECT_TRUE(editor.write(program_, word, kWord));
      EXPECT_EQ(std::memcmp(word, &kWord, sizeof kWord), 0);
    }
  }

  static std::string protection_of(const char* page) {
    std::ifstream maps("/proc/self/maps");
    uintptr_t start = 0;
    uintptr_t end = 0;
    char dash = 0;
    for (std::string rest; std::getline(maps >> std::hex >> start >> dash >> end, rest);) {
      if (reinterpret_cast<uintptr_t>(page) < end) return rest.substr(1, 3);
    }
    return "";
  }
  [[nodiscard]] std::string protections() const {
    return protection_of(first_) + " " + protection_of(second_);
  }

  mpi::LoadedObject program_;
  char* first_ = nullptr;
  char* second_ = nullptr;
};

TEST_F(Pages, KeepTheProtectionThatSomebodyElseGaveThem) {
  protect(PROT_READ, PROT_READ | PROT_WRITE);
  write({first_, second_, first_ + 8});
  EXPECT_EQ(protections(), "r-- rw-");
  protect(PROT_READ | PROT_WRITE | PROT_EXEC, PROT_READ | PROT_EXEC);
  write({first_ + 16, second_ + 16});
  EXPECT_EQ(protections(), "rwx r-x");
}

TEST_F(Pages, MayShareAWord) {
  protect(PROT_READ | PROT_EXEC, PROT_READ);
  write({second_ - 3});
  EXPECT_EQ(protections(), "r-x r--");
}

TEST_F(Pages, KeepItWhereTheListOfMappingsCannotBeRead) {
  protect(PROT_READ, PROT_READ | PROT_WRITE);
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit none{0, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  write({first_, second_ + 8});
  setrlimit(RLIMIT_NOFILE, &before);
  EXPECT_EQ(protections(), "r-- rw-");
  EXPECT_EQ(std::string(second_, 8), std::string(8, '\0'));
}

}  // namespace
}  // namespace dpuo::test
