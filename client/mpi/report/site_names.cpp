#include "client/mpi/report/site_names.hpp"

#include <cxxabi.h>
#include <dlfcn.h>

#include <cstdlib>
#include <memory>

#include "client/mpi/report/source_lines.hpp"
#include "common/sys/log.hpp"

namespace dpuo::mpi {
namespace {

constexpr size_t kMaxPlaces = 256;
constexpr size_t kMaxFunctionBytes = 256;

std::string demangled(const char* symbol) {
  // A C function named `f` would come out as the type `float`.
  if (!std::string_view(symbol).starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&std::free)> name(
      __cxxabiv1::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
  return std::string(name ? name.get() : symbol).substr(0, kMaxFunctionBytes);
}

SourcePlace look_up(void* module, const CodeAddress& address) {
  void* find = module != nullptr ? dlsym(module, kFindSourceLineSymbol) : nullptr;
  if (find == nullptr) {
    log_debug("report", "call sites have no names: {}", dlerror());
    return {};
  }
  SourceLine found;
  reinterpret_cast<FindSourceLine*>(find)(address.object.c_str(), address.offset, &found);
  return {demangled(found.function), found.file, found.line};
}

}  // namespace

std::vector<NamedSite> SiteNames::name(std::span<const CallSite> sites) {
  if (known_.size() > kMaxPlaces) known_.clear();
  // Not kept, or its libraries would take the place of those that the program loads later.
  std::unique_ptr<void, int (*)(void*)> module(nullptr, dlclose);
  std::vector<NamedSite> named;
  for (const CallSite& site : sites) {
    const auto [entry, is_new] = known_.try_emplace({site.address.object, site.address.offset});
    if (is_new && !site.address.object.empty()) {
      if (!module) module.reset(dlopen((folder_ + "/" + kSourceLinesModule).c_str(), RTLD_LAZY));
      entry->second = look_up(module.get(), site.address);
    }
    named.push_back({site, entry->second});
  }
  return named;
}

}  // namespace dpuo::mpi
