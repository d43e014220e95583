// System calls are made directly here: a tool that wraps open() may not have started yet.
#include "client/mpi/preload/editor.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

namespace dpuo::mpi {
namespace {

uintptr_t page_of(uintptr_t address) {
  return address & ~(static_cast<uintptr_t>(getpagesize()) - 1);
}

// A line of /proc/self/maps begins "START-END rwxp ".
struct Line {
  // Takes the file's next character, and returns whether that has completed the protection.
  bool take(char c) {
    if (c == '\n') {
      *this = {};
    } else if (c == ' ' || (c == '-' && field == 0)) {
      return ++field == 3;
    } else if (field < 2) {
      uintptr_t& bound = field == 0 ? mapping.start : mapping.end;
      bound = bound * 16 + (c >= 'a' ? c - 'a' + 10 : c - '0');
    } else if (field == 2) {
      mapping.protection |=
          (c == 'r' ? PROT_READ : 0) | (c == 'w' ? PROT_WRITE : 0) | (c == 'x' ? PROT_EXEC : 0);
    }
    return false;
  }

  int field = 0;
  Mapping mapping;
};

void read_maps(int64_t fd, uintptr_t page, std::span<Mapping> last) {
  Line line;
  char text[1024];
  size_t lines = 0;
  for (int64_t count = 0; (count = syscall(SYS_read, fd, text, sizeof text)) > 0;) {
    for (const char c : std::span(text, count)) {
      if (!line.take(c)) continue;
      last[lines++ % last.size()] = line.mapping;
      if (page < line.mapping.end) return;
    }
  }
}

// Up to the first that ends after the page, which need not hold it.
void list_mappings(uintptr_t page, std::span<Mapping> last) {
  const int64_t fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return;
  read_maps(fd, page, last);
  syscall(SYS_close, fd);
}

// Has the kernel add 0 to a word, atomically. At worst a waiter there wakes for nothing.
bool is_writable(uintptr_t page) {
  uint32_t unused = 0;
  return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, nullptr, page,
                 FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_LT, 0)) >= 0;
}

}  // namespace

bool Editor::write(const LoadedObject& object, void* word, uintptr_t value) {
  char* bytes = static_cast<char*>(word);
  const auto address = reinterpret_cast<uintptr_t>(word);
  if (!open_page(object, bytes)) return false;
  const uintptr_t last_page = page_of(address + sizeof value - 1);
  if (last_page == open_page_) {
    *static_cast<volatile uintptr_t*>(word) = value;
    return true;
  }
  // In a packed structure, a word may lie in two pages.
  Editor other;
  if (!other.open_page(object, bytes + (last_page - address))) return false;
  std::memcpy(word, &value, sizeof value);
  return true;
}

const Mapping* Editor::listed(uintptr_t page) const {
  for (const Mapping& mapping : listed_) {
    if (mapping.holds(page)) return &mapping;
  }
  return nullptr;
}

bool Editor::open_page(const LoadedObject& object, const void* address) {
  const uintptr_t page = page_of(reinterpret_cast<uintptr_t>(address));
  if (page == open_page_) return true;
  close_page();
  if (listed(page) == nullptr) list_mappings(page, listed_);
  if (const Mapping* mapping = listed(page)) {
    protection_ = mapping->protection;
  } else {  // there is no /proc, or no free descriptor
    protection_ = PROT_READ | (is_writable(page) ? PROT_WRITE : 0) |
                  (object.is_code(address) ? PROT_EXEC : 0);
  }
  if ((protection_ & PROT_WRITE) == 0 &&
      mprotect(reinterpret_cast<void*>(page), 1, protection_ | PROT_WRITE) != 0) {
    return false;
  }
  open_page_ = page;
  return true;
}

void Editor::close_page() {
  if (open_page_ != 0 && (protection_ & PROT_WRITE) == 0) {
    mprotect(reinterpret_cast<void*>(open_page_), 1, protection_);
  }
  open_page_ = 0;
}

}  // namespace dpuo::mpi
