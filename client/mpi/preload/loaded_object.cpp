#include "client/mpi/preload/loaded_object.hpp"

#include <algorithm>
#include <cstring>

namespace dpuo::mpi {
namespace {

// A DT_GNU_HASH section. Symbols of one bucket are neighbours, and the last has an odd hash.
struct GnuHash {
  explicit GnuHash(const uint32_t* words)
      : buckets(words + 4 + 2 * words[2], words[0]), first_symbol(words[1]) {}

  [[nodiscard]] uint32_t hash_of(uint32_t symbol) const {
    return buckets.data()[buckets.size() + symbol - first_symbol];
  }
  [[nodiscard]] bool ends_bucket(uint32_t symbol) const { return (hash_of(symbol) & 1) != 0; }

  std::span<const uint32_t> buckets;
  uint32_t first_symbol;
};

}  // namespace

LoadedObject::LoadedObject(const dl_phdr_info& info)
    : path_(info.dlpi_name), base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_DYNAMIC) continue;
    read_dynamic_section(reinterpret_cast<const Elf64_Dyn*>(base_ + segment.p_vaddr));
  }
}

void LoadedObject::read_dynamic_section(const Elf64_Dyn* entries) {
  const auto value = [&](Elf64_Sxword tag) -> uintptr_t {
    for (const Elf64_Dyn* entry = entries; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  };
  // glibc has added the base to these, unless the section is read-only. musl never does.
  const auto address = [&](Elf64_Sxword tag) {
    auto* stored = reinterpret_cast<void*>(value(tag));
    return stored == nullptr || holds(stored) ? stored
                                              : reinterpret_cast<void*>(base_ + value(tag));
  };
  const auto relocations = [&](Elf64_Sxword start, Elf64_Sxword bytes) {
    return std::span(static_cast<const Elf64_Rela*>(address(start)),
                     value(bytes) / sizeof(Elf64_Rela));
  };
  symbols_ = static_cast<Symbol*>(address(DT_SYMTAB));
  strings_ = static_cast<const char*>(address(DT_STRTAB));
  gnu_hash_ = static_cast<const uint32_t*>(address(DT_GNU_HASH));
  sysv_hash_ = static_cast<const uint32_t*>(address(DT_HASH));
  if (value(DT_SONAME) != 0) soname_ = strings_ + value(DT_SONAME);
  call_relocations_ = relocations(DT_JMPREL, DT_PLTRELSZ);
  data_relocations_ = relocations(DT_RELA, DT_RELASZ);
  // The first ones name no symbol, and a large library has millions of them.
  data_relocations_ =
      data_relocations_.subspan(std::min(value(DT_RELACOUNT), data_relocations_.size()));
}

std::span<Symbol> LoadedObject::definitions() const {
  if (gnu_hash_ == nullptr) return {symbols_, sysv_hash_ == nullptr ? 0 : sysv_hash_[1]};
  const GnuHash table(gnu_hash_);
  uint32_t last = 0;
  for (const uint32_t first : table.buckets) last = std::max(last, first);
  if (last == 0) return {};
  while (!table.ends_bucket(last)) ++last;
  return {symbols_ + table.first_symbol, symbols_ + last + 1};
}

Symbol* LoadedObject::find(const char* name) const {
  if (gnu_hash_ != nullptr) return find_by_gnu_hash(name);
  for (Symbol& symbol : definitions()) {
    if (defines(symbol, name)) return &symbol;
  }
  return nullptr;
}

Symbol* LoadedObject::find_by_gnu_hash(const char* name) const {
  const GnuHash table(gnu_hash_);
  if (table.buckets.empty()) return nullptr;
  uint32_t hash = 5381;
  for (const char* c = name; *c != '\0'; ++c) hash = hash * 33 + static_cast<unsigned char>(*c);
  for (uint32_t index = table.buckets[hash % table.buckets.size()]; index != 0; ++index) {
    if ((table.hash_of(index) | 1) == (hash | 1) && defines(symbols_[index], name)) {
      return &symbols_[index];
    }
    if (table.ends_bucket(index)) break;
  }
  return nullptr;
}

bool LoadedObject::defines(const Symbol& symbol, const char* name) const {
  return symbol.st_shndx != SHN_UNDEF && std::strcmp(name_of(symbol), name) == 0;
}

bool LoadedObject::is_plain_address(const Elf64_Rela& entry) {
  const auto type = ELF64_R_TYPE(entry.r_info);
#if defined(__x86_64__)
  const bool address =
      type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
#else
  const bool address =
      type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64;
#endif
  return address && entry.r_addend == 0 && ELF64_R_SYM(entry.r_info) != 0;
}

const Elf64_Phdr* LoadedObject::segment_of(const void* address) const {
  const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - base_;
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz) return &segment;
  }
  return nullptr;
}

bool LoadedObject::is_code(const void* address) const {
  const Elf64_Phdr* segment = segment_of(address);
  return segment != nullptr && (segment->p_flags & PF_X) != 0;
}

}  // namespace dpuo::mpi
