// Hides one fault of soft-RoCE, for the tests that kill something. It reports anew that a queue
// pair has reached its last work request whenever a packet meets it in its error state, and UCX
// asserts that this comes once. Only the repeats are dropped.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <infiniband/verbs.h>

enum { kRemembered = 4096 };

// Only UCX's own thread calls it.
__attribute__((visibility("default"))) int ibv_get_async_event(struct ibv_context* context,
                                                               struct ibv_async_event* event) {
  static uint32_t reported[kRemembered];
  void* verbs = dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
  __typeof__(&ibv_get_async_event) get = dlsym(verbs, "ibv_get_async_event");
  __typeof__(&ibv_ack_async_event) acknowledge = dlsym(verbs, "ibv_ack_async_event");
  const int result = get(context, event);
  if (result != 0 || event->event_type != IBV_EVENT_QP_LAST_WQE_REACHED) return result;

  const uint32_t number = event->element.qp->qp_num;
  if (reported[number % kRemembered] != number) {
    reported[number % kRemembered] = number;
    return 0;
  }
  acknowledge(event);
  errno = EAGAIN;
  return -1;
}
