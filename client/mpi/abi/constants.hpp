#pragma once

// The MPI constants that the back ends use. The last three columns are for Open MPI's ABI, MPICH's
// and the standard one. tests/mpi/abi_check.cpp compares them with a real mpi.h.

// In Open MPI, a handle is the address of this symbol.
#define DPUO_ABI_HANDLES(X)                                                               \
  X(MPI_Comm, MPI_COMM_NULL, ompi_mpi_comm_null, 0x4000000, 0x100)                        \
  X(MPI_Comm, MPI_COMM_WORLD, ompi_mpi_comm_world, 0x44000000, 0x101)                     \
  X(MPI_Comm, MPI_COMM_SELF, ompi_mpi_comm_self, 0x44000001, 0x102)                       \
  X(MPI_Group, MPI_GROUP_NULL, ompi_mpi_group_null, 0x8000000, 0x108)                     \
  X(MPI_Group, MPI_GROUP_EMPTY, ompi_mpi_group_empty, 0x48000000, 0x109)                  \
  X(MPI_Request, MPI_REQUEST_NULL, ompi_request_null, 0x2c000000, 0x180)                  \
  X(MPI_Message, MPI_MESSAGE_NULL, ompi_message_null, 0x2c000000, 0x128)                  \
  X(MPI_Message, MPI_MESSAGE_NO_PROC, ompi_message_no_proc, 0x6c000000, 0x129)            \
  X(MPI_Info, MPI_INFO_NULL, ompi_mpi_info_null, 0x1c000000, 0x130)                       \
  X(MPI_Errhandler, MPI_ERRHANDLER_NULL, ompi_mpi_errhandler_null, 0x14000000, 0x140)     \
  X(MPI_Errhandler, MPI_ERRORS_ARE_FATAL, ompi_mpi_errors_are_fatal, 0x54000000, 0x141)   \
  X(MPI_Errhandler, MPI_ERRORS_ABORT, ompi_mpi_errors_abort, 0x54000003, 0x142)           \
  X(MPI_Errhandler, MPI_ERRORS_RETURN, ompi_mpi_errors_return, 0x54000001, 0x143)         \
  X(MPI_Op, MPI_OP_NULL, ompi_mpi_op_null, 0x18000000, 0x20)                              \
  X(MPI_Op, MPI_SUM, ompi_mpi_op_sum, 0x58000003, 0x21)                                   \
  X(MPI_Op, MPI_PROD, ompi_mpi_op_prod, 0x58000004, 0x24)                                 \
  X(MPI_Op, MPI_MIN, ompi_mpi_op_min, 0x58000002, 0x22)                                   \
  X(MPI_Op, MPI_MAX, ompi_mpi_op_max, 0x58000001, 0x23)                                   \
  X(MPI_Op, MPI_LAND, ompi_mpi_op_land, 0x58000005, 0x30)                                 \
  X(MPI_Op, MPI_LOR, ompi_mpi_op_lor, 0x58000007, 0x31)                                   \
  X(MPI_Op, MPI_LXOR, ompi_mpi_op_lxor, 0x58000009, 0x32)                                 \
  X(MPI_Op, MPI_BAND, ompi_mpi_op_band, 0x58000006, 0x28)                                 \
  X(MPI_Op, MPI_BOR, ompi_mpi_op_bor, 0x58000008, 0x29)                                   \
  X(MPI_Op, MPI_BXOR, ompi_mpi_op_bxor, 0x5800000a, 0x2a)                                 \
  X(MPI_Op, MPI_MINLOC, ompi_mpi_op_minloc, 0x5800000b, 0x38)                             \
  X(MPI_Op, MPI_MAXLOC, ompi_mpi_op_maxloc, 0x5800000c, 0x39)                             \
  X(MPI_Op, MPI_REPLACE, ompi_mpi_op_replace, 0x5800000d, 0x3c)                           \
  X(MPI_Op, MPI_NO_OP, ompi_mpi_op_no_op, 0x5800000e, 0x3d)                               \
  X(MPI_Datatype, MPI_DATATYPE_NULL, ompi_mpi_datatype_null, 0xc000000, 0x200)            \
  X(MPI_Datatype, MPI_BYTE, ompi_mpi_byte, 0x4c00010d, 0x247)                             \
  X(MPI_Datatype, MPI_PACKED, ompi_mpi_packed, 0x4c00010f, 0x207)                         \
  X(MPI_Datatype, MPI_CHAR, ompi_mpi_char, 0x4c000101, 0x243)                             \
  X(MPI_Datatype, MPI_SIGNED_CHAR, ompi_mpi_signed_char, 0x4c000118, 0x244)               \
  X(MPI_Datatype, MPI_UNSIGNED_CHAR, ompi_mpi_unsigned_char, 0x4c000102, 0x245)           \
  X(MPI_Datatype, MPI_SHORT, ompi_mpi_short, 0x4c000203, 0x208)                           \
  X(MPI_Datatype, MPI_UNSIGNED_SHORT, ompi_mpi_unsigned_short, 0x4c000204, 0x20c)         \
  X(MPI_Datatype, MPI_INT, ompi_mpi_int, 0x4c000405, 0x209)                               \
  X(MPI_Datatype, MPI_UNSIGNED, ompi_mpi_unsigned, 0x4c000406, 0x20d)                     \
  X(MPI_Datatype, MPI_LONG, ompi_mpi_long, 0x4c000807, 0x20a)                             \
  X(MPI_Datatype, MPI_UNSIGNED_LONG, ompi_mpi_unsigned_long, 0x4c000808, 0x20e)           \
  X(MPI_Datatype, MPI_LONG_LONG, ompi_mpi_long_long_int, 0x4c000809, 0x20b)               \
  X(MPI_Datatype, MPI_UNSIGNED_LONG_LONG, ompi_mpi_unsigned_long_long, 0x4c000819, 0x20f) \
  X(MPI_Datatype, MPI_INT8_T, ompi_mpi_int8_t, 0x4c000137, 0x240)                         \
  X(MPI_Datatype, MPI_INT16_T, ompi_mpi_int16_t, 0x4c000238, 0x248)                       \
  X(MPI_Datatype, MPI_INT32_T, ompi_mpi_int32_t, 0x4c000439, 0x250)                       \
  X(MPI_Datatype, MPI_INT64_T, ompi_mpi_int64_t, 0x4c00083a, 0x258)                       \
  X(MPI_Datatype, MPI_UINT8_T, ompi_mpi_uint8_t, 0x4c00013b, 0x241)                       \
  X(MPI_Datatype, MPI_UINT16_T, ompi_mpi_uint16_t, 0x4c00023c, 0x249)                     \
  X(MPI_Datatype, MPI_UINT32_T, ompi_mpi_uint32_t, 0x4c00043d, 0x251)                     \
  X(MPI_Datatype, MPI_UINT64_T, ompi_mpi_uint64_t, 0x4c00083e, 0x259)                     \
  X(MPI_Datatype, MPI_AINT, ompi_mpi_aint, 0x4c000843, 0x201)                             \
  X(MPI_Datatype, MPI_OFFSET, ompi_mpi_offset, 0x4c000844, 0x203)                         \
  X(MPI_Datatype, MPI_COUNT, ompi_mpi_count, 0x4c000845, 0x202)                           \
  X(MPI_Datatype, MPI_FLOAT, ompi_mpi_float, 0x4c00040a, 0x210)                           \
  X(MPI_Datatype, MPI_DOUBLE, ompi_mpi_double, 0x4c00080b, 0x214)                         \
  X(MPI_Datatype, MPI_C_BOOL, ompi_mpi_c_bool, 0x4c00013f, 0x238)                         \
  X(MPI_Datatype, MPI_C_FLOAT_COMPLEX, ompi_mpi_c_float_complex, 0x4c000840, 0x212)       \
  X(MPI_Datatype, MPI_C_DOUBLE_COMPLEX, ompi_mpi_c_double_complex, 0x4c001041, 0x216)     \
  X(MPI_Datatype, MPI_CXX_BOOL, ompi_mpi_cxx_bool, 0x4c000133, 0x239)                     \
  X(MPI_Datatype, MPI_CXX_FLOAT_COMPLEX, ompi_mpi_cxx_cplex, 0x4c000834, 0x213)           \
  X(MPI_Datatype, MPI_CXX_DOUBLE_COMPLEX, ompi_mpi_cxx_dblcplex, 0x4c001035, 0x217)       \
  X(MPI_Datatype, MPI_INTEGER, ompi_mpi_integer, 0x4c00041b, 0x219)                       \
  X(MPI_Datatype, MPI_INTEGER1, ompi_mpi_integer1, 0x4c00012d, 0x2c1)                     \
  X(MPI_Datatype, MPI_INTEGER2, ompi_mpi_integer2, 0x4c00022f, 0x2c9)                     \
  X(MPI_Datatype, MPI_INTEGER4, ompi_mpi_integer4, 0x4c000430, 0x2d1)                     \
  X(MPI_Datatype, MPI_INTEGER8, ompi_mpi_integer8, 0x4c000831, 0x2d9)                     \
  X(MPI_Datatype, MPI_REAL, ompi_mpi_real, 0x4c00041c, 0x21a)                             \
  X(MPI_Datatype, MPI_REAL4, ompi_mpi_real4, 0x4c000427, 0x2d2)                           \
  X(MPI_Datatype, MPI_REAL8, ompi_mpi_real8, 0x4c000829, 0x2da)                           \
  X(MPI_Datatype, MPI_DOUBLE_PRECISION, ompi_mpi_dblprec, 0x4c00081f, 0x21c)              \
  X(MPI_Datatype, MPI_COMPLEX, ompi_mpi_cplex, 0x4c00081e, 0x21b)                         \
  X(MPI_Datatype, MPI_COMPLEX8, ompi_mpi_complex8, 0x4c000828, 0x2db)                     \
  X(MPI_Datatype, MPI_COMPLEX16, ompi_mpi_complex16, 0x4c00102a, 0x2e3)                   \
  X(MPI_Datatype, MPI_DOUBLE_COMPLEX, ompi_mpi_dblcplex, 0x4c001022, 0x21d)

#define DPUO_ABI_NUMBERS(X)                          \
  X(MPI_SUCCESS, 0, 0, 0)                            \
  X(MPI_ERR_BUFFER, 1, 1, 1)                         \
  X(MPI_ERR_COUNT, 2, 2, 2)                          \
  X(MPI_ERR_TYPE, 3, 3, 3)                           \
  X(MPI_ERR_TAG, 4, 4, 4)                            \
  X(MPI_ERR_COMM, 5, 5, 5)                           \
  X(MPI_ERR_RANK, 6, 6, 6)                           \
  X(MPI_ERR_REQUEST, 7, 19, 7)                       \
  X(MPI_ERR_ROOT, 8, 7, 8)                           \
  X(MPI_ERR_OP, 10, 9, 10)                           \
  X(MPI_ERR_ARG, 13, 12, 13)                         \
  X(MPI_ERR_UNKNOWN, 14, 13, 14)                     \
  X(MPI_ERR_TRUNCATE, 15, 14, 15)                    \
  X(MPI_ERR_OTHER, 16, 15, 16)                       \
  X(MPI_ERR_INTERN, 17, 16, 17)                      \
  X(MPI_ERR_IN_STATUS, 18, 17, 19)                   \
  X(MPI_ERR_PENDING, 19, 18, 18)                     \
  X(MPI_ERR_NO_MEM, 39, 34, 39)                      \
  X(MPI_ANY_SOURCE, -1, -2, -1)                      \
  X(MPI_ANY_TAG, -1, -1, -2)                         \
  X(MPI_PROC_NULL, -2, -1, -3)                       \
  X(MPI_ROOT, -4, -3, -4)                            \
  X(MPI_UNDEFINED, -32766, -32766, -32766)           \
  X(MPI_KEYVAL_INVALID, -1, 0x24000000, 0)           \
  X(MPI_TAG_UB, 0, 0x64400001, 501)                  \
  X(MPI_MAX_ERROR_STRING, 256, 512, 512)             \
  X(MPI_MAX_LIBRARY_VERSION_STRING, 256, 8192, 8192) \
  X(MPI_THREAD_SINGLE, 0, 0, 0)                      \
  X(MPI_THREAD_MULTIPLE, 3, 3, 4096)                 \
  X(MPI_IDENT, 0, 0, 201)                            \
  X(MPI_CONGRUENT, 1, 1, 202)                        \
  X(MPI_CART, 1, 2, 211)                             \
  X(MPI_GRAPH, 2, 1, 212)                            \
  X(MPI_DIST_GRAPH, 3, 3, 213)                       \
  X(MPI_COMM_TYPE_SHARED, 0, 1, 221)                 \
  X(MPI_ORDER_C, 0, 56, 12)                          \
  X(MPI_ORDER_FORTRAN, 1, 57, 15)                    \
  X(MPI_DISTRIBUTE_CYCLIC, 1, 122, 18)               \
  X(MPI_DISTRIBUTE_NONE, 2, 123, 16)                 \
  X(MPI_DISTRIBUTE_DFLT_DARG, -1, -49767, 19)        \
  X(MPI_COMBINER_NAMED, 0, 1, 101)                   \
  X(MPI_COMBINER_DUP, 1, 2, 102)                     \
  X(MPI_COMBINER_CONTIGUOUS, 2, 3, 103)              \
  X(MPI_COMBINER_VECTOR, 3, 4, 104)                  \
  X(MPI_COMBINER_HVECTOR, 5, 6, 105)                 \
  X(MPI_COMBINER_INDEXED, 6, 7, 106)                 \
  X(MPI_COMBINER_HINDEXED, 8, 9, 107)                \
  X(MPI_COMBINER_INDEXED_BLOCK, 9, 10, 108)          \
  X(MPI_COMBINER_HINDEXED_BLOCK, 18, 19, 109)        \
  X(MPI_COMBINER_STRUCT, 11, 12, 110)                \
  X(MPI_COMBINER_SUBARRAY, 12, 13, 111)              \
  X(MPI_COMBINER_DARRAY, 13, 14, 112)                \
  X(MPI_COMBINER_F90_REAL, 14, 15, 113)              \
  X(MPI_COMBINER_F90_COMPLEX, 15, 16, 114)           \
  X(MPI_COMBINER_F90_INTEGER, 16, 17, 115)           \
  X(MPI_COMBINER_RESIZED, 17, 18, 116)

#define DPUO_ABI_POINTERS(X)                 \
  X(void*, MPI_BOTTOM, 0, 0, 0)              \
  X(void*, MPI_IN_PLACE, 1, -1, 1)           \
  X(MPI_Status*, MPI_STATUS_IGNORE, 0, 1, 0) \
  X(MPI_Status*, MPI_STATUSES_IGNORE, 0, 1, 0)
