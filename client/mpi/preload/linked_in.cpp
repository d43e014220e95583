#include "client/mpi/preload/linked_in.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <span>
#include <string_view>

namespace dpuo::mpi {
namespace {

// Empty if it does not lie inside the file.
template <class T>
std::span<const T> part_of(std::span<const char> file, size_t offset, size_t bytes) {
  if (offset > file.size() || bytes > file.size() - offset) return {};
  return {reinterpret_cast<const T*>(file.data() + offset), bytes / sizeof(T)};
}

bool defines_pmpi_init(std::span<const char> file) {
  constexpr std::string_view kName("PMPI_Init", sizeof "PMPI_Init");
  const auto header = part_of<Elf64_Ehdr>(file, 0, sizeof(Elf64_Ehdr));
  if (header.empty()) return false;
  const auto sections =
      part_of<Elf64_Shdr>(file, header[0].e_shoff, header[0].e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_SYMTAB || section.sh_link >= sections.size()) continue;
    const Elf64_Shdr& strings = sections[section.sh_link];
    const auto names = part_of<char>(file, strings.sh_offset, strings.sh_size);
    for (const Elf64_Sym& symbol : part_of<Elf64_Sym>(file, section.sh_offset, section.sh_size)) {
      const auto name = part_of<char>(names, symbol.st_name, kName.size());
      if (symbol.st_shndx != SHN_UNDEF && std::string_view(name.data(), name.size()) == kName) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

bool has_mpi_linked_in() {
  const int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return false;
  const auto size = static_cast<size_t>(lseek(fd, 0, SEEK_END));
  void* file = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  close(fd);
  if (file == MAP_FAILED) return false;
  const bool found = defines_pmpi_init({static_cast<const char*>(file), size});
  munmap(file, size);
  return found;
}

}  // namespace dpuo::mpi
