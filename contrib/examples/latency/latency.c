// Both halves of a benchmark: how long a message takes from the DPU to its host and back, when the
// two sides poll for it and when they sleep until it comes. The DPU measures, and writes
// latency.csv.
//
// The host's half is built on the host, and the DPU's half on each DPU:
//
//   cc -O2 -o latency latency.c
//   half='sh -c "cc -O2 -o /tmp/half latency.c && /tmp/half {port}"'
//   srun -N2 --dpu-copy=latency.c --dpu-run="$half" ./latency
//   cat dpu-*/*/latency.csv
//
// With a cross-compiled DPU half, it is just: srun -N2 --dpu-run='./latency.arm {port}' ./latency
#define _GNU_SOURCE
#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { kWarmUp = 200, kRounds = 2000, kLargest = 65536 };
static const size_t kSizes[] = {8, 4096, kLargest};
static char buffer[kLargest];

static void check(int ok, const char* what) {
  if (ok) return;
  fprintf(stderr, "latency: %s: %s\n", what, errno != 0 ? strerror(errno) : "failed");
  exit(1);
}

static void send_all(int peer, size_t size) {
  for (size_t done = 0; done < size;) {
    const ssize_t sent = send(peer, buffer + done, size - done, MSG_NOSIGNAL);
    check(sent > 0, "send");
    done += (size_t)sent;
  }
}

static void receive_all(int peer, size_t size, int polls) {
  for (size_t done = 0; done < size;) {
    errno = 0;
    const ssize_t got = recv(peer, buffer + done, size - done, polls ? MSG_DONTWAIT : 0);
    if (got < 0 && errno == EAGAIN) {
      sched_yield();  // costs little on a core of its own, and lets two halves share one
      continue;
    }
    check(got > 0, "receive");
    done += (size_t)got;
  }
}

static double now_us(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

static int ascending(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

// The DPU passes a file; the host only answers.
static void exchange(int peer, FILE* table) {
  static double times[kRounds];
  const int on = 1;
  check(setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0, "TCP_NODELAY");
  for (int polls = 1; polls >= 0; --polls) {
    for (size_t i = 0; i < sizeof kSizes / sizeof kSizes[0]; ++i) {
      for (int round = -kWarmUp; round < kRounds; ++round) {
        const double start = now_us();
        if (table != NULL) send_all(peer, kSizes[i]);
        receive_all(peer, kSizes[i], polls);
        if (table == NULL) send_all(peer, kSizes[i]);
        if (round >= 0) times[round] = now_us() - start;
      }
      if (table == NULL) continue;
      qsort(times, kRounds, sizeof times[0], ascending);
      fprintf(table, "%s,%zu,%.1f,%.1f\n", polls ? "polling" : "sleeping", kSizes[i],
              times[kRounds / 2], times[kRounds * 99 / 100]);
    }
  }
}

// dpu-offload gives both halves the DPU's address. The caller frees the result.
static struct addrinfo* dpu_address(const char* port) {
  const char* address = getenv("DPU_OFFLOAD_RUN_ADDR");
  const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
  struct addrinfo* found = NULL;
  check(address != NULL && port != NULL && getaddrinfo(address, port, &hints, &found) == 0,
        "this needs srun --dpu-run");
  return found;
}

int main(int argc, char** argv) {
  const char* side = getenv("DPU_OFFLOAD_SIDE");
  struct addrinfo* dpu = dpu_address(argc > 1 ? argv[1] : getenv("DPU_OFFLOAD_RUN_PORT"));
  const int own = socket(dpu->ai_family, SOCK_STREAM, 0);
  check(own >= 0, "socket");
  if (side != NULL && strcmp(side, "dpu") == 0) {
    // The host's half starts as soon as this one listens.
    check(bind(own, dpu->ai_addr, dpu->ai_addrlen) == 0 && listen(own, 1) == 0, "listen");
    const int peer = accept(own, NULL, NULL);
    check(peer >= 0, "accept");
    FILE* table = fopen("latency.csv", "w");
    check(table != NULL, "latency.csv");
    fprintf(table, "waiting,bytes,median_round_trip_us,p99_round_trip_us\n");
    exchange(peer, table);
    check(fclose(table) == 0, "latency.csv");
    printf("measured the channel to %s\n", getenv("DPU_OFFLOAD_HOST"));
  } else {
    check(connect(own, dpu->ai_addr, dpu->ai_addrlen) == 0, "connect");
    exchange(own, NULL);
    // Until the DPU's half has ended, so that SIGTERM never finds it at work.
    check(recv(own, buffer, 1, 0) == 0, "the last receive");
  }
  freeaddrinfo(dpu);
  return 0;
}
