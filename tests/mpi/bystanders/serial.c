/* Has no MPI, but would use one if it saw one. */
#include "observe.h"

int MPI_Init(int* argc, char*** argv) __attribute__((weak));

#ifdef OWN_ASAN_OPTIONS
const char* __asan_default_options(void) {
  return "detect_leaks=0";
}
#endif

int main(int argc, char** argv) {
  if (MPI_Init != NULL) return MPI_Init(&argc, &argv);
  print_process();
  puts("serial");
  return 3;
}
