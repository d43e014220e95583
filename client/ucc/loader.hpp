#pragma once

#include "client/ucc/abi.hpp"

// Between the preloaded library and ucc.so, which it loads when a program makes a UCC context.
namespace dpuo::ucc {

struct Loader {
  const Functions* own;  // UCC's code
  Functions* gates;      // where the program's calls lead; ucc.so puts its hooks here
  bool for_open_mpi;     // the caller is Open MPI's coll/ucc
};

// Stands in for ucc_context_create.
using CreateFunction = Status(const Loader* loader, void* library, const ContextParams* params,
                              void* config, void** context);
inline constexpr const char* kCreateSymbol = "dpuo_ucc_create_context_v1";

}  // namespace dpuo::ucc
