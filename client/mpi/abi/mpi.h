// The back ends' mpi.h. With it they build on a machine that has no MPI, and each serves every MPI
// of its ABI. All symbols are weak: those that the program's MPI lacks are null, and the preloaded
// library fills in those that the dynamic linker cannot see.
#pragma once

#include "client/mpi/abi/constants.hpp"
#include "client/mpi/abi/signatures.hpp"
#include "client/mpi/abi/types.hpp"

// What is declared. Test a function of MPI 4 for null, unless the program has just called it.
#define MPI_VERSION 4

using MPI_Aint = intptr_t;
using MPI_Count = dpuo::mpi::abi::Count;
using MPI_Fint = int;
using MPI_Status = dpuo::mpi::abi::Status;
using MPI_Comm = dpuo::mpi::abi::Handle<struct MpiComm>;
using MPI_Datatype = dpuo::mpi::abi::Handle<struct MpiDatatype>;
using MPI_Errhandler = dpuo::mpi::abi::Handle<struct MpiErrhandler>;
using MPI_Group = dpuo::mpi::abi::Handle<struct MpiGroup>;
using MPI_Info = dpuo::mpi::abi::Handle<struct MpiInfo>;
using MPI_Message = dpuo::mpi::abi::Handle<struct MpiMessage>;
using MPI_Op = dpuo::mpi::abi::Handle<struct MpiOp>;
using MPI_Request = dpuo::mpi::abi::Handle<struct MpiRequest>;
using MPI_Win = dpuo::mpi::abi::Handle<struct MpiWin>;

using MPI_Comm_copy_attr_function = int(MPI_Comm, int, void*, void*, void*, int*);
using MPI_Comm_delete_attr_function = int(MPI_Comm, int, void*, void*);
using MPI_Comm_errhandler_function = void(MPI_Comm*, int*, ...);
using MPI_Grequest_query_function = int(void*, MPI_Status*);
using MPI_Grequest_free_function = int(void*);
using MPI_Grequest_cancel_function = int(void*, int);

#define DPUO_ABI_IMPORT extern "C" __attribute__((weak, visibility("default")))

#if defined(DPUO_ABI_OPENMPI)
#define OPEN_MPI 1
#define DPUO_ABI_HANDLE(Type, name, symbol, mpich, standard) \
  DPUO_ABI_IMPORT char symbol[];                             \
  static const Type name = reinterpret_cast<Type>(symbol);
#elif defined(DPUO_ABI_MPICH)
#define MPICH 1
#define DPUO_ABI_HANDLE(Type, name, symbol, mpich, standard) constexpr Type name = mpich;
#else
#define DPUO_ABI_HANDLE(Type, name, symbol, mpich, standard) \
  static const Type name = reinterpret_cast<Type>(standard);
#endif
#define DPUO_ABI_NUMBER(name, ...) constexpr int name = DPUO_FOR_ABI(__VA_ARGS__);
#define DPUO_ABI_POINTER(Type, name, ...) \
  [[maybe_unused]] static Type const name = reinterpret_cast<Type>(DPUO_FOR_ABI(__VA_ARGS__));
#define DPUO_ABI_FUNCTION(name, ...) DPUO_ABI_IMPORT int PMPI_##name(__VA_ARGS__);

DPUO_ABI_HANDLES(DPUO_ABI_HANDLE)
DPUO_ABI_NUMBERS(DPUO_ABI_NUMBER)
DPUO_ABI_POINTERS(DPUO_ABI_POINTER)
DPUO_ABI_MPI_3_FUNCTIONS(DPUO_ABI_FUNCTION)
DPUO_ABI_MPI_4_FUNCTIONS(DPUO_ABI_FUNCTION)

// For code that asks the preprocessor whether the MPI has these.
#define MPI_COMPLEX16 MPI_COMPLEX16
#define MPI_ERRORS_ABORT MPI_ERRORS_ABORT
#define MPI_INTEGER8 MPI_INTEGER8
#define MPI_REAL8 MPI_REAL8

// Only Open MPI's Fortran bindings need this, and only its ABI has it.
DPUO_ABI_IMPORT MPI_Fint PMPI_Request_c2f(MPI_Request);

inline int MPI_COMM_NULL_COPY_FN(MPI_Comm, int, void*, void*, void*, int* copied) {
  *copied = 0;
  return MPI_SUCCESS;
}

inline int MPI_COMM_NULL_DELETE_FN(MPI_Comm, int, void*, void*) {
  return MPI_SUCCESS;
}

// Where the MPI has large-count datatypes, only this form accepts them. Elsewhere there are none.
DPUO_ABI_IMPORT int dpuo_large_envelope(MPI_Datatype, MPI_Count*, MPI_Count*, MPI_Count*,
                                        MPI_Count*, int*) asm("PMPI_Type_get_envelope_c");

inline int PMPI_Type_get_envelope_c(MPI_Datatype type, MPI_Count* integers, MPI_Count* addresses,
                                    MPI_Count* large_counts, MPI_Count* types, int* combiner) {
  if (dpuo_large_envelope != nullptr) {
    return dpuo_large_envelope(type, integers, addresses, large_counts, types, combiner);
  }
  int counts[3] = {};
  const int result = PMPI_Type_get_envelope(type, &counts[0], &counts[1], &counts[2], combiner);
  *integers = counts[0];
  *addresses = counts[1];
  *large_counts = 0;
  *types = counts[2];
  return result;
}

DPUO_ABI_IMPORT int PMPI_Type_get_contents_c(MPI_Datatype, MPI_Count, MPI_Count, MPI_Count,
                                             MPI_Count, int*, MPI_Aint*, MPI_Count*, MPI_Datatype*);
