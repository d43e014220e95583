// Counts a process's registrations, and stands in for an adapter's way to the memory of
// tests/mpi/cuda_stand_in.c. With PEER_MEMORY=works the adapter reaches that memory. With
// PEER_MEMORY=astray it registers it, and its transfers go elsewhere.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#pragma GCC visibility push(default)

_Atomic long verbs_spy_registrations;

static void* as_the_adapter_sees(void* address, size_t bytes) {
  const char* mode = getenv("PEER_MEMORY");
  void* driver = mode != NULL ? dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) : NULL;
  char* (*contents_of)(const void*) = driver != NULL ? dlsym(driver, "stand_in_contents") : NULL;
  char* contents = contents_of != NULL ? contents_of(address) : NULL;
  if (contents == NULL) return address;
  if (strcmp(mode, "works") == 0) return contents;
  const size_t in_page = (uintptr_t)address % 4096;
  char* elsewhere =
      mmap(NULL, in_page + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return elsewhere + in_page;
}

void* ibv_reg_mr_iova2(void* domain, void* address, size_t bytes, uint64_t iova, unsigned access) {
  void* verbs = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
  __typeof__(&ibv_reg_mr_iova2) real = dlsym(verbs, "ibv_reg_mr_iova2");
  ++verbs_spy_registrations;
  return real(domain, as_the_adapter_sees(address, bytes), bytes, iova, access);
}

void* ibv_reg_mr(void* domain, void* address, size_t bytes, unsigned access) {
  return ibv_reg_mr_iova2(domain, address, bytes, (uintptr_t)address, access);
}
