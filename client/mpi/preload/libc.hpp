#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>

// The preloaded library loads into every process of a job, whatever C library that has. So it is
// linked to none, and names no symbol version. Before glibc 2.34 these functions were in libraries
// that a program may lack; a program that starts an MPI has them.
#pragma weak dladdr
#pragma weak dlclose
#pragma weak dlerror
#pragma weak dlopen
#pragma weak dlsym
#pragma weak pthread_create
#pragma weak pthread_join
#pragma weak sem_destroy
#pragma weak sem_init
#pragma weak sem_post
#pragma weak sem_wait

#define DPUO_EXPORT extern "C" __attribute__((visibility("default")))
