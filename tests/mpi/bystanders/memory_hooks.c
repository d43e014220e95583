/* Which ways of giving memory back does Open MPI hear of? Its registration caches need them all. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <sys/mman.h>

#include "alltoall.h"

enum { kBytes = 1 << 20 };
static void* volatile pages;
static volatile int releases;

static void on_release(void* start, size_t bytes, void* extra, bool in_allocator) {
  (void)bytes, (void)extra, (void)in_allocator;
  if (start == pages) ++releases;
}

int main(void) {
  MPI_Init(NULL, NULL);
  EXCHANGE();
  int (*listen)(void*, void*) = dlsym(RTLD_DEFAULT, "opal_mem_hooks_register_release");
  listen(on_release, NULL);
  pages = mmap(NULL, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(pages, kBytes, MADV_DONTNEED);
  printf("madvise: %d\n", releases);
  releases = 0;
  munmap(pages, kBytes);
  printf("munmap: %d\n", releases);
  return MPI_Finalize();
}
