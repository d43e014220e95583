#include "client/mpi/report/site_names.hpp"

#include <cxxabi.h>
#include <dlfcn.h>

#include <cstdlib>
#include <memory>
#include <thread>

#include "client/mpi/report/source_lines.hpp"
#include "common/sys/log.hpp"

namespace dpuo::mpi {
namespace {

constexpr size_t kMaxPlaces = 256;
constexpr size_t kMaxFunctionBytes = 256;
constexpr std::chrono::milliseconds kPatience{500};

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

SiteNames::Places SiteNames::look_up_all(const std::string& folder, Places places) {
  if (places.empty()) return places;
  // Not kept, or its libraries would take the place of those that the program loads later.
  const std::unique_ptr<void, int (*)(void*)> module(
      dlopen((folder + "/" + kSourceLinesModule).c_str(), RTLD_LAZY), dlclose);
  for (auto& [key, place] : places) place = look_up(module.get(), {key.first, key.second});
  return places;
}

SiteNames::Places SiteNames::unknown_among(std::span<const CallSite> sites) {
  if (known_.size() > kMaxPlaces) known_.clear();
  Places unknown;
  for (const CallSite& site : sites) {
    const std::pair key(site.address.object, site.address.offset);
    if (!key.first.empty() && !known_.contains(key)) unknown.try_emplace(key);
  }
  return unknown;
}

std::vector<NamedSite> SiteNames::as_known(std::span<const CallSite> sites) const {
  std::vector<NamedSite> named;
  for (const CallSite& site : sites) {
    const auto found = known_.find({site.address.object, site.address.offset});
    named.push_back({site, found != known_.end() ? found->second : SourcePlace{}});
  }
  return named;
}

std::vector<NamedSite> SiteNames::name(std::span<const CallSite> sites) {
  known_.merge(look_up_all(folder_, unknown_among(sites)));
  return as_known(sites);
}

std::vector<NamedSite> SiteNames::name_in_time(std::span<const CallSite> sites) {
  if (Places unknown = unknown_among(sites); !unknown.empty() && !coming_.valid()) {
    std::packaged_task<Places(const std::string&, Places)> task(look_up_all);
    std::future<Places> result = task.get_future();
    std::thread(std::move(task), folder_, std::move(unknown)).detach();
    coming_ = std::move(result);
  }
  if (coming_.valid() && coming_.wait_for(kPatience) == std::future_status::ready) {
    known_.merge(coming_.get());
  }
  return as_known(sites);
}

}  // namespace dpuo::mpi
