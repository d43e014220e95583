#include "client/mpi/preload/redirect.hpp"

#include <algorithm>
#include <cstring>

#include "client/mpi/preload/editor.hpp"

namespace dpuo::mpi {

bool redirect(const LoadedObject& library, std::span<Redirection> changes) {
  std::ranges::sort(changes, {}, &Redirection::symbol);
  // A large program has a million references, so the first test must be a cheap one.
  uintptr_t lowest = UINTPTR_MAX;
  uintptr_t highest = 0;
  for (const Redirection& change : changes) {
    const auto address = reinterpret_cast<uintptr_t>(library.address_of(*change.symbol));
    lowest = std::min(lowest, address);
    highest = std::max(highest, address);
  }
  Editor editor;
  bool complete = true;
  any_object([&](const dl_phdr_info& info) {
    const LoadedObject object(info);
    object.for_each_reference([&](const char* name, void** slot) {
      void* bound = nullptr;
      std::memcpy(&bound, slot, sizeof bound);  // a packed structure may hold it
      const auto address = reinterpret_cast<uintptr_t>(bound);
      if (address < lowest || address > highest || !library.holds(bound)) return;
      Symbol* symbol = library.find(name);
      const auto change = std::ranges::lower_bound(changes, symbol, {}, &Redirection::symbol);
      if (change == changes.end() || change->symbol != symbol) return;
      if (bound != library.address_of(*symbol)) return;  // lazy, and not bound yet
      complete &= editor.write(object, slot, reinterpret_cast<uintptr_t>(change->to));
    });
    return false;
  });
  for (const Redirection& change : changes) {
    complete &= editor.write(library, &change.symbol->st_value,
                             reinterpret_cast<uintptr_t>(change.to) - library.base());
  }
  return complete;
}

bool redirect_with_aliases(const LoadedObject& library, std::span<const Redirection> functions) {
  static Redirection changes[512];  // too large for a thread's stack
  size_t count = 0;
  for (Symbol& symbol : library.definitions()) {
    const auto function = std::ranges::find(
        functions, symbol.st_value, [](const Redirection& one) { return one.symbol->st_value; });
    if (function == functions.end()) continue;
    if (count == std::size(changes)) return false;
    changes[count++] = {&symbol, function->to};
  }
  return redirect(library, {changes, count});
}

}  // namespace dpuo::mpi
