/* Preloaded into one rank in place of the interposer: it leaves in PMIx the key of version 2. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pmix.h>

__attribute__((visibility("default"))) pmix_status_t PMIx_Commit(void) {
  void* library = dlopen("libpmix.so.2", RTLD_LAZY | RTLD_NOLOAD);
  __typeof__(&PMIx_Put) put = NULL;
  __typeof__(&PMIx_Commit) commit = NULL;
  *(void**)&put = dlsym(library, "PMIx_Put");
  *(void**)&commit = dlsym(library, "PMIx_Commit");
  static const pmix_key_t key = "dpu-offload.2.";
  pmix_value_t value = {.type = PMIX_BOOL, .data.flag = true};
  put(PMIX_GLOBAL, key, &value);
  return commit();
}
