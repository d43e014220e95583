/* Usage: open_got MODULE    Runs the module's main, as a profiler would that has made the program's
 * GOT writable, and counts on its staying so. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static void* volatile* slot_of(void* function) {
  void** slot = (void**)_DYNAMIC; /* the GOT follows it */
  while (*slot != function) ++slot;
  return slot;
}

int main(int argc, char** argv) {
  /* The interposer redirects dladdr once an MPI is loaded. */
  Dl_info info;
  if (argc != 2 || dladdr(_DYNAMIC, &info) == 0) return 2;
  void* const original = dlsym(RTLD_DEFAULT, "dladdr");
  void* volatile* slot = slot_of(original);
  const size_t page = (size_t)slot / getpagesize() * getpagesize();
  if (mprotect((void*)page, 1, PROT_READ | PROT_WRITE) != 0) return 2;

  void* module = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  int (*run)(void) = NULL;
  if (module == NULL) return 2;
  *(void**)&run = dlsym(module, "main");
  const int status = run();
  const int was_changed = *slot != original;
  *slot = original;
  printf("the slot was %s, and is writable\n", was_changed ? "changed" : "left alone");
  return status;
}
