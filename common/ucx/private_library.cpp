#include "common/ucx/private_library.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <cstring>
#include <memory>
#include <span>

#include "common/sys/error.hpp"
#include "common/sys/file.hpp"

namespace dpuo::ucx {
namespace {

constexpr size_t kMaxLibraryBytes = size_t{256} << 20;

// Every rank does this as it starts, and most of the bytes need never enter its memory.
size_t copy_file(const std::string& path, const Fd& to) {
  const Fd from(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!from) fail_errno("cannot read {}", path);
  for (size_t bytes = 0; bytes <= kMaxLibraryBytes;) {
    const ssize_t copied = sendfile(to.get(), from.get(), nullptr, kMaxLibraryBytes);
    if (copied == 0) return bytes;
    if (copied < 0 && errno != EINTR) fail_errno("cannot copy {}", path);
    if (copied > 0) bytes += static_cast<size_t>(copied);
  }
  fail(Errc::limit, "{} is larger than the limit of {} bytes", path, kMaxLibraryBytes);
}

struct Unmap {
  void operator()(char* start) const { munmap(start, bytes); }
  size_t bytes;
};

// The parts of a shared library that the dynamic linker reads, to be edited in a copy of its file.
class Image {
 public:
  Image(const std::string& path, const Fd& copy) : path_(path), size_(copy_file(path, copy)) {
    if (size_ == 0) refuse();
    void* start = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, copy.get(), 0);
    if (start == MAP_FAILED) fail_errno("cannot map the copy of {}", path);
    bytes_ = {static_cast<char*>(start), Unmap{size_}};
    const Elf64_Ehdr& header = part<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr)).front();
    if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
      refuse();
    const auto sections = part<Elf64_Shdr>(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
    for (const Elf64_Shdr& section : sections) {
      if (section.sh_type == SHT_DYNAMIC) {
        entries = part<Elf64_Dyn>(section.sh_offset, section.sh_size);
      } else if (section.sh_type == SHT_DYNSYM && section.sh_link < sections.size()) {
        symbols = part<Elf64_Sym>(section.sh_offset, section.sh_size);
        const Elf64_Shdr& strings = sections[section.sh_link];
        strings_ = part<char>(strings.sh_offset, strings.sh_size);
      }
    }
    if (entries.empty() || strings_.empty() || strings_.back() != '\0') refuse();
  }

  char* text_at(size_t offset) {
    if (offset >= strings_.size()) refuse();
    return &strings_[offset];
  }

  std::span<Elf64_Dyn> entries;
  std::span<Elf64_Sym> symbols;

 private:
  [[noreturn]] void refuse() const {
    fail(Errc::invalid, "{} is not a 64-bit shared library with section headers", path_);
  }

  template <class T>
  std::span<T> part(size_t offset, size_t size) {
    if (offset > size_ || size > size_ - offset) refuse();
    return {reinterpret_cast<T*>(bytes_.get() + offset), size / sizeof(T)};
  }

  std::string path_;
  size_t size_;
  std::unique_ptr<char, Unmap> bytes_{nullptr, Unmap{0}};
  std::span<char> strings_;
};

}  // namespace

void PrivateLibrary::check_room_for(const std::string& path) {
  struct stat file {};
  rlimit limit{};
  if (stat(path.c_str(), &file) == 0 && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
      static_cast<rlim_t>(file.st_size) > limit.rlim_cur) {
    fail(Errc::limit, "`ulimit -f` is below the size of {}, which a rank copies", path);
  }
}

// The linker looks up no hidden symbol: it takes the value that stands in the library's own table.
void PrivateLibrary::load(const FindDependency& find_dependency, const Addresses& replacements,
                          std::string_view visible) {
  check_room_for(path_);
  copy_ =
      checked_fd(memfd_create(std::string(file_name(path_)).c_str(), MFD_CLOEXEC), "memfd_create");
  // Not "self", which for a debugger is the debugger.
  path_of_copy_ = sformat("/proc/{}/fd/./{}", link_target("/proc/self"), copy_.get());
  Image image(path_, copy_);

  for (const Elf64_Dyn& entry : image.entries) {
    if (entry.d_tag != DT_SONAME && entry.d_tag != DT_NEEDED) continue;
    char* soname = image.text_at(entry.d_un.d_val);
    if (entry.d_tag == DT_SONAME) {
      rename(soname);
    } else if (const PrivateLibrary* dependency = find_dependency(soname)) {
      dependency->rename(soname);
      dependencies_.push_back(dependency);
    }
  }

  for (Elf64_Sym& symbol : image.symbols) {
    const std::string_view name = image.text_at(symbol.st_name);
    if (name.empty() || name == visible) continue;
    if (symbol.st_shndx == SHN_UNDEF) {
      const auto replacement = replacements.find(name);
      const void* address = replacement != replacements.end() ? replacement->second : find(name);
      // libucm names functions of libucs, which loads after it, and calls them only for the hooks
      // that we turn off. A library that was linked with -z now would not load without them.
      if (address == nullptr && name.starts_with("ucs_")) {
        symbol.st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbol.st_info));
      }
      if (address == nullptr) continue;
      // The program's own UCX would find dlopen by its name here, and put its hook in our place.
      if (replacement != replacements.end()) symbol.st_name = 0;
      symbol.st_shndx = SHN_ABS;
      symbol.st_value = reinterpret_cast<uintptr_t>(address);
    } else {
      offsets_.emplace(name, symbol.st_value);
    }
    symbol.st_other = (symbol.st_other & ~3) | STV_HIDDEN;
  }

  if (dlopen(path_of_copy_.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE) == nullptr) {
    fail(Errc::not_found, "cannot load {}: {}", path_, dlerror());
  }
}

void* PrivateLibrary::handle() const {
  return dlopen(path_of_copy_.c_str(), RTLD_LAZY | RTLD_NOLOAD);
}

void* PrivateLibrary::find(std::string_view name) const {
  if (const auto own = offsets_.find(name); own != offsets_.end()) {
    if (base_ == 0) {
      link_map* map = nullptr;
      void* loaded = handle();
      if (loaded == nullptr || dlinfo(loaded, RTLD_DI_LINKMAP, &map) != 0) return nullptr;
      base_ = map->l_addr;
    }
    return reinterpret_cast<void*>(base_ + own->second);
  }
  for (const PrivateLibrary* dependency : dependencies_) {
    if (void* address = dependency->find(name)) return address;
  }
  return nullptr;
}

// The descriptor's number takes the place of "lib", so that no other library has the name.
void PrivateLibrary::rename(char* soname) const {
  sformat("{:03x}", copy_.get() % 0x1000).copy(soname, strnlen(soname, 3));
}

}  // namespace dpuo::ucx
