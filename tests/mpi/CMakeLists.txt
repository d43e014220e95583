# The programs of tests/cluster/mpi_*.bats, built once for each MPI as NAME.openmpi and NAME.mpich.
include(Mpi)
set(bin "${PROJECT_BINARY_DIR}/tests/bin")

function(dpuo_test_library name file)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;LIBS")
  add_library(${name} SHARED ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBS})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${bin}" OUTPUT_NAME ${file} PREFIX "" SUFFIX "")
endfunction()

dpuo_test_program(open_local SOURCES open_local.c LIBS ${CMAKE_DL_LIBS})
dpuo_test_program(open_got SOURCES open_got.c LIBS ${CMAKE_DL_LIBS})
target_link_options(open_got PRIVATE LINKER:-z,now,-z,relro)
dpuo_test_library(unknown_mpi libunknown_mpi.so SOURCES unknown_mpi.c)
dpuo_test_program(unknown_mpi_program SOURCES unknown_mpi_program.c LIBS unknown_mpi)
dpuo_test_library(cuda_stand_in libcuda.so.1 SOURCES cuda_stand_in.c)
foreach(name abort_in_init late_fence other_version)
  dpuo_test_library(${name} ${name}.so SOURCES ${name}.c LIBS ${CMAKE_DL_LIBS})
  target_include_directories(${name} SYSTEM PRIVATE ${DPUO_PMIX_HEADERS_INCLUDE_DIRS})
endforeach()
foreach(script mpi4py_exchange.py mpi4py_messages.py)
  configure_file(${script} "${bin}/${script}" COPYONLY)
endforeach()

foreach(mpi IN LISTS DPUO_MPIS)
  dpuo_test_program(mpi_cases.${mpi}
    SOURCES cases_buffers.cpp cases_choice.cpp cases_communicators.cpp cases_cuda.cpp cases_main.cpp cases_progress.cpp cases_verbs.cpp
            cases_limits.cpp cases_matching.cpp cases_messages.cpp cases_neighbors.cpp
            cases_recovery.cpp cases_shared_buffer.cpp support.cpp
    LIBS dpuo_${mpi} Threads::Threads ${CMAKE_DL_LIBS})
  dpuo_test_program(random_program.${mpi}
    SOURCES random_collective.cpp random_program.cpp support.cpp LIBS dpuo_${mpi} ${CMAKE_DL_LIBS})
  dpuo_test_program(random_messages.${mpi} SOURCES random_messages.cpp support.cpp LIBS dpuo_${mpi})
  target_compile_options(random_messages.${mpi} PRIVATE -O1)
  target_compile_options(mpi_cases.${mpi} PRIVATE -O1)
  target_compile_options(random_program.${mpi} PRIVATE -O1)
  dpuo_test_program(mpi_harm.${mpi}
    SOURCES blocking_calls.cpp cases_harm_corners.cpp cases_harm_faults.cpp cases_harm_matching.cpp cases_harm_resources.cpp
            cases_main.cpp support.cpp
    LIBS dpuo_${mpi} Threads::Threads ${CMAKE_DL_LIBS})
  dpuo_test_program(random_mix.${mpi}
    SOURCES blocking_calls.cpp random_collective.cpp random_mix.cpp random_type.cpp support.cpp
    LIBS dpuo_${mpi} Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(mpi_harm.${mpi} PRIVATE -O1)
  target_compile_options(random_mix.${mpi} PRIVATE -O1)
  dpuo_test_program(alone.${mpi} SOURCES alone.c LIBS dpuo_${mpi})
  dpuo_test_program(lose_time.${mpi} SOURCES lose_time.c LIBS dpuo_${mpi})
  target_compile_options(lose_time.${mpi} PRIVATE -O0 -g)
  dpuo_test_program(outlives_mpi.${mpi} SOURCES outlives_mpi.c LIBS dpuo_${mpi} dpu_offload)
  dpuo_test_program(exchange.${mpi} SOURCES exchange.c LIBS dpuo_${mpi})
  dpuo_test_library(exchange_module.${mpi} exchange.${mpi}.so SOURCES exchange.c LIBS dpuo_${mpi})
  dpuo_test_library(owns_mpi.${mpi} owns_mpi.${mpi}.so SOURCES owns_mpi.c LIBS dpuo_${mpi})
  dpuo_test_library(profiler.${mpi} profiler.${mpi}.so SOURCES profiler.c LIBS dpuo_${mpi})
  dpuo_test_library(late_back_end.${mpi} late_back_end.${mpi}.so SOURCES late_back_end.c
    LIBS dpuo_${mpi} ${CMAKE_DL_LIBS})

  # Each MPI's wrapper knows where its Fortran modules are.
  find_program(DPUO_MPIFORT_${mpi} mpifort.${mpi} REQUIRED)
  foreach(binding mpif_h use_mpi use_mpi_f08)
    string(TOUPPER ${binding} macro)
    add_custom_command(OUTPUT "${bin}/${binding}.${mpi}" DEPENDS fortran.F90
      COMMAND ${DPUO_MPIFORT_${mpi}} -w -fallow-argument-mismatch -D${macro}
              "${CMAKE_CURRENT_SOURCE_DIR}/fortran.F90" -o "${bin}/${binding}.${mpi}")
    add_custom_command(OUTPUT "${bin}/${binding}_messages.${mpi}" DEPENDS fortran_messages.F90
      COMMAND ${DPUO_MPIFORT_${mpi}} -w -fallow-argument-mismatch -D${macro}
              "${CMAKE_CURRENT_SOURCE_DIR}/fortran_messages.F90" -o "${bin}/${binding}_messages.${mpi}")
    list(APPEND fortran_programs "${bin}/${binding}.${mpi}" "${bin}/${binding}_messages.${mpi}")
  endforeach()
endforeach()
add_custom_target(fortran_programs ALL DEPENDS ${fortran_programs})
