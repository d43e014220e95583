#pragma once

#include <link.h>

#include <cstdint>
#include <span>

namespace dpuo::mpi {

using Symbol = Elf64_Sym;

// The program or a library, as the dynamic linker has mapped it. Valid while that stays loaded.
class LoadedObject {
 public:
  LoadedObject() = default;
  explicit LoadedObject(const dl_phdr_info& info);

  [[nodiscard]] const char* path() const { return path_; }
  [[nodiscard]] const char* soname() const { return soname_; }  // empty if it has none
  [[nodiscard]] uintptr_t base() const { return base_; }
  [[nodiscard]] bool holds(const void* address) const { return segment_of(address) != nullptr; }
  [[nodiscard]] bool is_code(const void* address) const;

  // What the object exports.
  [[nodiscard]] std::span<Symbol> definitions() const;
  [[nodiscard]] Symbol* find(const char* name) const;
  [[nodiscard]] const char* name_of(const Symbol& symbol) const {
    return strings_ + symbol.st_name;
  }
  [[nodiscard]] void* address_of(const Symbol& symbol) const {
    return reinterpret_cast<void*>(base_ + symbol.st_value);
  }

  // Calls visit(name, slot) for each word in which the linker keeps a symbol's address.
  template <class Visit>
  void for_each_reference(Visit visit) const {
    for (const std::span<const Elf64_Rela> table : {data_relocations_, call_relocations_}) {
      for (const Elf64_Rela& entry : table) {
        if (!is_plain_address(entry)) continue;
        visit(name_of(symbols_[ELF64_R_SYM(entry.r_info)]),
              reinterpret_cast<void**>(base_ + entry.r_offset));
      }
    }
  }

 private:
  static bool is_plain_address(const Elf64_Rela& entry);
  void read_dynamic_section(const Elf64_Dyn* entries);
  [[nodiscard]] const Elf64_Phdr* segment_of(const void* address) const;
  [[nodiscard]] Symbol* find_by_gnu_hash(const char* name) const;
  [[nodiscard]] bool defines(const Symbol& symbol, const char* name) const;

  const char* path_ = "";
  const char* soname_ = "";
  uintptr_t base_ = 0;
  std::span<const Elf64_Phdr> segments_;
  Symbol* symbols_ = nullptr;
  const char* strings_ = nullptr;
  const uint32_t* gnu_hash_ = nullptr;
  const uint32_t* sysv_hash_ = nullptr;
  std::span<const Elf64_Rela> data_relocations_;
  std::span<const Elf64_Rela> call_relocations_;
};

// Calls visit(info) for the program and then for each library, oldest first, until it returns true.
template <class Visit>
bool any_object(Visit visit) {
  const auto call = [](dl_phdr_info* info, size_t /*size*/, void* function) {
    return (*static_cast<Visit*>(function))(*info) ? 1 : 0;
  };
  return dl_iterate_phdr(call, &visit) != 0;
}

}  // namespace dpuo::mpi
