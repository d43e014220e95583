#include "client/mpi/preload/disguise.hpp"

#include "client/mpi/preload/libc.hpp"
#include "client/mpi/preload/redirect.hpp"

namespace dpuo::mpi {
namespace {

decltype(&dladdr) libc_dladdr = nullptr;
LoadedObject self;

int describe_address(const void* address, Dl_info* info) {
  const auto describe_if_redirected = [&](const dl_phdr_info& loaded) {
    const LoadedObject object(loaded);
    for (const Symbol& symbol : object.definitions()) {
      if (object.address_of(symbol) != address) continue;
      *info = {object.path(), reinterpret_cast<void*>(object.base()), object.name_of(symbol),
               object.address_of(symbol)};
      return true;
    }
    return false;
  };
  return self.holds(address) && any_object(describe_if_redirected) ? 1 : libc_dladdr(address, info);
}

}  // namespace

void disguise_redirections() {
  if (libc_dladdr != nullptr) return;
  any_object([](const dl_phdr_info& loaded) {
    self = LoadedObject(loaded);
    return self.holds(&self);
  });
  any_object([](const dl_phdr_info& loaded) {
    const LoadedObject object(loaded);
    Symbol* symbol = object.find("dladdr");
    if (symbol == nullptr) return false;
    libc_dladdr = reinterpret_cast<decltype(&dladdr)>(object.address_of(*symbol));
    const Redirection change{symbol, reinterpret_cast<void*>(describe_address)};
    redirect_with_aliases(object, {&change, 1});
    return true;
  });
}

}  // namespace dpuo::mpi
