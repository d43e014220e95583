#pragma once

#include <dlfcn.h>
#include <mpi.h>
#if defined(OPEN_MPI) && OMPI_MAJOR_VERSION < 5
#include <mpi-ext.h>
#define PERSISTENT(name) MPIX_##name##_init
#else
#define PERSISTENT(name) MPI_##name##_init
#endif

// The same for a program that also runs on other MPIs than it was built with. Null if there is
// none.
#define FIND_PERSISTENT(name)                    \
  reinterpret_cast<decltype(&PERSISTENT(name))>( \
      ::dpuo::test::find_either("MPI_" #name "_init", "MPIX_" #name "_init"))

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <vector>

// What the MPI test programs share. They are plain MPI, and know nothing of dpu-offload.
namespace dpuo::test {

using Ints = std::vector<int>;

// Enough ints per peer to be offloaded.
inline constexpr int kLarge = (128 << 10) / sizeof(int);
inline constexpr int kMebibyte = (1 << 20) / sizeof(int);

inline void* find_either(const char* name, const char* other_name) {
  void* found = dlsym(RTLD_DEFAULT, name);
  return found != nullptr ? found : dlsym(RTLD_DEFAULT, other_name);
}

inline void wait(MPI_Request* request) {
  MPI_Wait(request, MPI_STATUS_IGNORE);
}

inline int rank_in(MPI_Comm comm = MPI_COMM_WORLD) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

inline int size_of(MPI_Comm comm = MPI_COMM_WORLD) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

inline void expect(bool holds, const char* what, const char* file, int line) {
  if (holds) return;
  std::fprintf(stderr, "FAILED on rank %d: %s:%d: %s\n", rank_in(), file, line, what);
  MPI_Abort(MPI_COMM_WORLD, 2);
}

#define EXPECT(condition) ::dpuo::test::expect(condition, #condition, __FILE__, __LINE__)

// Element `index` of what `from` sends to `to`.
inline int value(int from, int to, size_t index, int salt = 0) {
  return static_cast<int>((from * 7919U + to * 104729U + index * 31U + salt * 1299709U) &
                          0x3fffffff);
}

// The contents of a message, which `salt` tells from others.
inline Ints message(int count, int salt) {
  Ints data(count);
  for (int i = 0; i < count; ++i) data[i] = value(0, 0, i, salt);
  return data;
}

inline int count_in(const MPI_Status& status, MPI_Datatype type = MPI_INT) {
  int count = -1;
  MPI_Get_count(&status, type, &count);
  return count;
}

inline int class_of(int error) {
  int error_class = -1;
  MPI_Error_class(error, &error_class);
  return error_class;
}

// Waits without an MPI call. WATCH_SECONDS shortens the wait where it is meant to fail.
bool comes_true(const std::function<bool()>& condition);

// An alltoall of `count` ints per peer, with its buffers.
class Exchange {
 public:
  Exchange(MPI_Comm comm, int count, int salt = 0)
      : comm_(comm),
        rank_(rank_in(comm)),
        count_(count),
        salt_(salt),
        send_(static_cast<size_t>(count) * size_of(comm)),
        recv_(send_.size(), -1) {
    for (size_t i = 0; i < send_.size(); ++i)
      send_[i] = value(rank_, static_cast<int>(i / count), i % count, salt);
  }

  int post(MPI_Request* request) { return post(send_.data(), recv_.data(), request); }
  int post(const int* send, int* recv, MPI_Request* request) const {
    return MPI_Ialltoall(send, count_, MPI_INT, recv, count_, MPI_INT, comm_, request);
  }

  [[nodiscard]] bool arrived() const { return arrived(recv_.data()); }
  [[nodiscard]] bool arrived(const volatile int* recv) const {
    for (size_t i = 0; i < recv_.size(); ++i) {
      if (recv[i] != value(static_cast<int>(i / count_), rank_, i % count_, salt_)) return false;
    }
    return true;
  }

  void run() {
    MPI_Request request = MPI_REQUEST_NULL;
    post(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(arrived());
  }

  [[nodiscard]] const Ints& send() const { return send_; }
  [[nodiscard]] size_t bytes() const { return send_.size() * sizeof(int); }

 private:
  MPI_Comm comm_;
  int rank_;
  int count_;
  int salt_;
  Ints send_;
  Ints recv_;
};

// The ways to complete requests: eight Wait and Test calls, and polling of the status.
inline constexpr int kCompletionMethods = 9;
void complete_all(std::vector<MPI_Request>& requests, int method);

// A named case of mpi_cases.
struct Case {
  Case(const char* name, void (*body)());
};

#define MPI_CASE(name)                                      \
  static void name();                                       \
  static const ::dpuo::test::Case case_##name(#name, name); \
  static void name()

}  // namespace dpuo::test
