/* Preloaded into one rank: PMIx hears of each fence's end a second late, as on a node that is held
 * up. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pmix_common.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_bool fencing;

__attribute__((visibility("default"))) pmix_status_t PMIx_Fence_nb(
    const pmix_proc_t* processes, size_t process_count, const pmix_info_t* directives, size_t count,
    pmix_op_cbfunc_t callback, void* argument) {
  __typeof__(&PMIx_Fence_nb) real = NULL;
  *(void**)&real = dlsym(dlopen("libpmix.so.2", RTLD_LAZY | RTLD_NOLOAD), "PMIx_Fence_nb");
  fencing = true;
  return real(processes, process_count, directives, count, callback, argument);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) ssize_t read(int descriptor, void* bytes, size_t count) {
  Dl_info caller;
  if (fencing && dladdr(__builtin_return_address(0), &caller) &&
      strstr(caller.dli_fname, "libpmix") && atomic_exchange(&fencing, false)) {
    sleep(1);
    puts("a fence ended late");
  }
  return syscall(SYS_read, descriptor, bytes, count);
}
