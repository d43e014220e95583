#include "client/mpi/preload/gates.hpp"

#include <atomic>
#include <cstdio>
#include <cstring>
#include <iterator>

#include "client/mpi/abi/functions.hpp"
#include "client/mpi/preload/redirect.hpp"
#include "common/sys/jump.hpp"

namespace dpuo::mpi {
namespace {

#define DPUO_NAME(name, ...) #name,
constexpr const char* kNames[] = {DPUO_MPI_3_FUNCTIONS(DPUO_NAME) DPUO_MPI_4_FUNCTIONS(DPUO_NAME)
                                      DPUO_MPI_4_1_FUNCTIONS(DPUO_NAME)};
constexpr size_t kGates = std::size(kNames);
constexpr size_t kGateBytes = 16;
constexpr size_t kMaxNameBytes = 64;

// Before a function is in the standard, an MPI may have it as an extension.
constexpr const char* kPrefixes[] = {"PMPI_", "MPI_", "PMPIX_", "MPIX_"};

void* originals[kGates];

}  // namespace

static_assert(kGates <= 512, "raise the number here and in the assembly");
extern "C" {
__attribute__((used)) std::atomic<void*> dpuo_gate_targets[512];
extern __attribute__((visibility("hidden"))) char dpuo_gates[];
}
asm(".pushsection .text\n .balign 16\n .hidden dpuo_gates\n .globl dpuo_gates\n dpuo_gates:\n"
    ".set dpuo_gate_offset, 0\n .rept 512\n .balign 16\n"    //
    DPUO_JUMP_THROUGH("dpuo_gate_targets+dpuo_gate_offset")  //
    ".set dpuo_gate_offset, dpuo_gate_offset + 8\n .endr\n .popsection");

bool put_gates_before(const LoadedObject& mpi) {
  static Redirection changes[kGates * std::size(kPrefixes)];  // too large for a thread's stack
  size_t count = 0;
  for (size_t gate = 0; gate < kGates; ++gate) {
    originals[gate] = nullptr;
    for (const char* prefix : kPrefixes) {
      char name[kMaxNameBytes];
      std::snprintf(name, sizeof name, "%s%s", prefix, kNames[gate]);
      Symbol* symbol = mpi.find(name);
      if (symbol == nullptr) continue;
      if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) return false;
      if (originals[gate] == nullptr) originals[gate] = mpi.address_of(*symbol);
      changes[count++] = {symbol, dpuo_gates + gate * kGateBytes};
    }
    dpuo_gate_targets[gate] = originals[gate];
  }
  return redirect(mpi, {changes, count});
}

void install_hook(const char* name, void* hook) {
  for (size_t gate = 0; gate < kGates; ++gate) {
    if (std::strcmp(kNames[gate], name) == 0) dpuo_gate_targets[gate] = hook;
  }
}

void* behind_gate(void* address) {
  const size_t gate =
      (reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(dpuo_gates)) / kGateBytes;
  return gate < kGates ? originals[gate] : address;
}

}  // namespace dpuo::mpi
