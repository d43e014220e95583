/* A stand-in for libcuda.so.1 whose device memory faults on any access by the CPU. Like the real
 * driver it needs a current context, finishes asynchronous copies only at a synchronize, and may
 * return from the program's own copies before they have landed. */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#pragma GCC visibility push(default)

enum { kInvalidValue = 1, kInvalidContext = 201, kMaxAllocations = 128 };

static struct Allocation {
  char* device;
  char* contents;
  size_t bytes;
  int from_pool; /* then it belongs to no context, and refuses attributes */
  int sync_memops;
} allocations[kMaxAllocations];
static int allocation_count;
static int primary_context;
static _Thread_local void* current_context;

struct Copy {
  void* to;
  const void* from;
  size_t bytes;
};

struct Stream {
  struct Copy* copies;
  size_t count;
  size_t capacity;
};

static struct Stream legacy_stream;

static struct Allocation* find(const char* address, size_t bytes) {
  for (int i = 0; i < allocation_count; ++i) {
    struct Allocation* a = &allocations[i];
    if (address >= a->device && address + bytes <= a->device + a->bytes) return a;
  }
  return NULL;
}

static char* contents_of(const char* device, size_t bytes) {
  const struct Allocation* a = find(device, bytes);
  return a == NULL ? NULL : a->contents + (device - a->device);
}

static void append(struct Stream* stream, void* to, const void* from, size_t bytes) {
  if (stream->count == stream->capacity) {
    stream->capacity = 2 * stream->capacity + 8;
    struct Copy* larger = realloc(stream->copies, stream->capacity * sizeof *larger);
    if (larger == NULL) abort();
    stream->copies = larger;
  }
  stream->copies[stream->count++] = (struct Copy){to, from, bytes};
}

static int enqueue(struct Stream* stream, void* to, const void* from, size_t bytes) {
  if (current_context == NULL) return kInvalidContext;
  if (to == NULL || from == NULL) return kInvalidValue;
  append(stream, to, from, bytes);
  return 0;
}

static void land(struct Stream* stream) {
  for (size_t i = 0; i < stream->count; ++i) {
    memcpy(stream->copies[i].to, stream->copies[i].from, stream->copies[i].bytes);
  }
  stream->count = 0;
}

static char* map(size_t bytes, int protection) {
  return mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/* For the test program, in place of cuMemAlloc and kernels: returns the device address. */
void* stand_in_allocate(size_t bytes, void** contents) {
  if (allocation_count == kMaxAllocations) abort();
  struct Allocation* a = &allocations[allocation_count];
  *a = (struct Allocation){map(bytes, PROT_NONE), map(bytes, PROT_READ | PROT_WRITE), bytes,
                           allocation_count % 3 == 0, 0};
  ++allocation_count;
  *contents = a->contents;
  return a->device;
}

/* For the test program, as cudaMemcpy() from pageable memory. `host` must stay as it is. */
void stand_in_copy(char* device, const void* host, size_t bytes) {
  append(&legacy_stream, contents_of(device, bytes), host, bytes);
  if (find(device, bytes)->sync_memops) land(&legacy_stream);
}

/* For the stand-in of an adapter's way to the device. Null for other memory. */
char* stand_in_contents(const char* device) {
  return contents_of(device, 1);
}

int cuMemAlloc_v2(void** device, size_t bytes) {
  if (current_context == NULL) return kInvalidContext;
  void* contents = NULL;
  *device = stand_in_allocate(bytes, &contents);
  return 0;
}

int cuPointerSetAttribute(const unsigned* value, int attribute, const char* address) {
  struct Allocation* a = find(address, 1);
  if (a == NULL || a->from_pool || attribute != 6) return kInvalidValue;
  a->sync_memops = *value != 0;
  return 0;
}

int cuPointerGetAttributes(unsigned count, const int* attributes, void** values,
                           const char* address) {
  const struct Allocation* a = find(address, 1);
  for (unsigned i = 0; i < count; ++i) {
    switch (attributes[i]) {
      case 1: /* context */
        *(void**)values[i] = a != NULL && !a->from_pool ? &primary_context : NULL;
        break;
      case 2: /* memory type */
        *(unsigned*)values[i] = a != NULL ? 2 : 0;
        break;
      case 7: /* buffer id */
        *(uint64_t*)values[i] = a != NULL ? (uint64_t)(a - allocations) + 1 : 0;
        break;
      case 8: /* is managed */
      case 9: /* device ordinal */
        *(int*)values[i] = 0;
        break;
      default:
        return kInvalidValue;
    }
  }
  return 0;
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return 0;
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  *context = &primary_context;
  return device == 0 ? 0 : kInvalidValue;
}

int cuDevicePrimaryCtxRelease_v2(int device) {
  return device == 0 ? 0 : kInvalidValue;
}

int cuCtxPushCurrent_v2(void* context) {
  if (context != &primary_context || current_context != NULL) return kInvalidContext;
  current_context = context;
  return 0;
}

int cuCtxPopCurrent_v2(void** context) {
  *context = current_context;
  current_context = NULL;
  return 0;
}

int cuStreamCreate(struct Stream** stream, unsigned flags) {
  if (current_context == NULL) return kInvalidContext;
  *stream = calloc(1, sizeof **stream);
  return flags <= 1 ? 0 : kInvalidValue;
}

int cuMemcpyDtoHAsync_v2(void* host, const char* device, size_t bytes, struct Stream* stream) {
  return enqueue(stream, host, contents_of(device, bytes), bytes);
}

int cuMemcpyHtoDAsync_v2(const char* device, const void* host, size_t bytes,
                         struct Stream* stream) {
  return enqueue(stream, contents_of(device, bytes), host, bytes);
}

int cuStreamSynchronize(struct Stream* stream) {
  if (current_context == NULL) return kInvalidContext;
  if ((uintptr_t)stream == 2) return 0; /* this thread's own, which no test uses */
  land((uintptr_t)stream <= 1 ? &legacy_stream : stream);
  return 0;
}

int cuStreamDestroy_v2(struct Stream* stream) {
  free(stream->copies);
  free(stream);
  return 0;
}
