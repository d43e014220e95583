#pragma once

#include "client/mpi/preload/loaded_object.hpp"

namespace dpuo::mpi {

struct Mapping {
  [[nodiscard]] bool holds(uintptr_t address) const { return start <= address && address < end; }

  uintptr_t start = 0;
  uintptr_t end = 0;
  int protection = 0;
};

// Writes to objects' memory, read-only or not, and leaves each page's protection as it found it.
// That need not be the linker's: a profiler that rewrites the GOT keeps it writable.
class Editor {
 public:
  Editor() = default;
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  ~Editor() { close_page(); }

  // Returns false if the system does not allow it.
  bool write(const LoadedObject& object, void* word, uintptr_t value);

 private:
  bool open_page(const LoadedObject& object, const void* address);
  void close_page();
  [[nodiscard]] const Mapping* listed(uintptr_t page) const;

  // Reading the list takes as long as a thousand writes. We keep the mappings up to the last one
  // sought, since the linker puts each library below the one before.
  Mapping listed_[128];
  uintptr_t open_page_ = 0;
  int protection_ = 0;
};

}  // namespace dpuo::mpi
