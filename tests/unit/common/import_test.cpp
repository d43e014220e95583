// A daemon imports with the UCX that it runs with, whatever headers it was built with.
#include <dlfcn.h>

#include <cstring>

#include "common/ucx/exports.hpp"
#include "common/ucx/memory.hpp"
#include "tests/unit/support.hpp"

namespace {

unsigned pretended_minor = 0;
uint64_t mask_seen = 0;
const void* handle_seen = nullptr;

}  // namespace

#define REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

void ucp_get_version(unsigned* major_version, unsigned* minor_version, unsigned* release_number) {
  REAL(ucp_get_version)(major_version, minor_version, release_number);
  if (pretended_minor != 0) *minor_version = pretended_minor;
}

// It reads the parameters as UCX 1.15 lays them out, and refuses.
ucs_status_t ucp_mem_map(ucp_context_h /*context*/, const ucp_mem_map_params_t* params,
                         ucp_mem_h* /*memh_p*/) {
  mask_seen = params->field_mask;
  std::memcpy(static_cast<void*>(&handle_seen), reinterpret_cast<const char*>(params) + 40,
              sizeof handle_seen);
  return UCS_ERR_UNREACHABLE;
}

namespace dpuo::ucx {
namespace {

TEST(Import, DependsOnTheUcxThatIsLoaded) {
  if (!kCanNameImports) GTEST_SKIP() << "a transfer cannot name an import";
  const Context context(Purpose{kTcp, {"lo"}});
  const std::string exported = "a handle";
  pretended_minor = 14;
  EXPECT_THROW(Import(context, exported), Error);
  EXPECT_EQ(mask_seen, 0U);
  pretended_minor = 15;
  EXPECT_THROW(Import(context, exported), Error);
  EXPECT_EQ(mask_seen, 32U);
  EXPECT_EQ(handle_seen, exported.data());
}

}  // namespace
}  // namespace dpuo::ucx
