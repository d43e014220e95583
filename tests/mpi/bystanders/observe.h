/* Prints what a program can see of its own process. */
#pragma once
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static void own_handler(int number) {
  (void)number;
}

static void print_signals(void) {
  sigset_t blocked;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  printf("signals: ");
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action = {0};
    sigaction(number, NULL, &action);
    const char* kind = action.sa_handler == SIG_DFL       ? "d"
                       : action.sa_handler == SIG_IGN     ? "i"
                       : action.sa_handler == own_handler ? "o"
                                                          : "x";
    printf("%s%s", kind, sigismember(&blocked, number) == 1 ? "!" : "");
  }
  stack_t stack = {0};
  sigaltstack(NULL, &stack);
  printf(", stack %d\n", stack.ss_flags);
}

static unsigned long long blocked_signals(const char* status_file) {
  char line[512];
  unsigned long long blocked = 0;
  FILE* status = fopen(status_file, "r");
  if (status == NULL) return 0;
  while (fgets(line, sizeof line, status) != NULL) sscanf(line, "SigBlk: %llx", &blocked);
  fclose(status);
  return blocked;
}

/* A thread that does not block a signal may take it from a program that waits for it. */
static void print_threads(void) {
  int open_threads = 0;
  DIR* tasks = opendir("/proc/self/task");
  for (struct dirent* task; (task = readdir(tasks)) != NULL;) {
    char text[512];
    snprintf(text, sizeof text, "/proc/self/task/%s/status", task->d_name);
    if (task->d_name[0] == '.') continue;
    /* Until a new thread has run, glibc blocks all its signals, even its own number 32. */
    unsigned long long blocked = blocked_signals(text);
    for (int tries = 0; tries < 1000 && (blocked >> 31 & 1); ++tries) {
      usleep(10000);
      blocked = blocked_signals(text);
    }
    open_threads += !(blocked >> (SIGUSR2 - 1) & 1);
  }
  closedir(tasks);
  printf("threads that take signals: %d\n", open_threads);
}

static void print_limits(void) {
  printf("limits:");
  for (int resource = 0; resource < RLIM_NLIMITS; ++resource) {
    struct rlimit limit = {0};
    getrlimit(resource, &limit);
    printf(" %lld/%lld", (long long)limit.rlim_cur, (long long)limit.rlim_max);
  }
  printf("\n");
}

static void print_names(void) {
  const char* symbols[] = {"MPI_Init",        "PMPI_Init",       "MPI_Wait",
                           "MPI_Bcast_c",     "PMPI_Ibcast_c",   "MPI_Request_get_status_all",
                           "MPI_Bcast_init",  "MPIX_Bcast_init", "MPI_Session_finalize",
                           "mpi_ialltoallv_", "PMIx_Commit",     "PMIx_Fence_nb",
                           "ucp_init_version"};
  printf("symbols:");
  for (size_t i = 0; i < sizeof symbols / sizeof *symbols; ++i) {
    if (dlsym(RTLD_DEFAULT, symbols[i]) != NULL) printf(" %s", symbols[i]);
  }
  /* Once loaded, each would stand in for any other version that the program asks for. */
  const char* libraries[] = {"libucp.so.0", "libucm.so.0", "libcrypto.so.3", "libstdc++.so.6"};
  printf("\nlibraries:");
  for (size_t i = 0; i < sizeof libraries / sizeof *libraries; ++i) {
    if (dlopen(libraries[i], RTLD_LAZY | RTLD_NOLOAD) != NULL) printf(" %s", libraries[i]);
  }
  printf("\n");
}

static inline void print_process(void) {
  print_signals();
  print_threads();
  print_limits();
  print_names();
}
