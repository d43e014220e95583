find_package(nlohmann_json REQUIRED)
pkg_check_modules(DPUO_PMIX_HEADERS REQUIRED pmix)

function(dpuo_mpi_module target exports)
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/${exports}")
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_include_directories(${target} SYSTEM PRIVATE ${DPUO_PMIX_HEADERS_INCLUDE_DIRS})
  target_link_libraries(${target} PRIVATE ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}")
  set_target_properties(${target} PROPERTIES LINK_DEPENDS "${exports}"
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/dpu-offload")
  install(TARGETS ${target} LIBRARY DESTINATION "${CMAKE_INSTALL_LIBDIR}/dpu-offload" COMPONENT client)
endfunction()

add_subdirectory(preload)

# The decisions that need no MPI, and so no cluster to test.
add_library(dpuo_mpi_policy STATIC buffers/runs.cpp policy/envelopes.cpp policy/landings.cpp
  policy/route.cpp policy/trial.cpp recovery/ledger.cpp report/summary.cpp)
target_link_libraries(dpuo_mpi_policy PUBLIC dpuo_operation PRIVATE nlohmann_json::nlohmann_json)

# One back end for each ABI. It needs no MPI to build, and binds to the one that the program has.
foreach(mpi openmpi mpich standard)
  add_library(dpuo_back_end_${mpi} MODULE
    buffers/byte_view.cpp buffers/cuda.cpp buffers/datatype.cpp buffers/message_view.cpp
    buffers/mirror.cpp buffers/region.cpp buffers/transfer.cpp buffers/type_map.cpp
    hooks/collectives.cpp hooks/completions.cpp hooks/constructors.cpp hooks/messages.cpp
    hooks/observed.cpp hooks/probes.cpp
    host.cpp
    policy/call.cpp policy/communicator.cpp policy/faster.cpp policy/neighbors.cpp policy/reduction.cpp
    recovery/handover.cpp recovery/mail.cpp recovery/recovery.cpp recovery/redo.cpp
    recovery/stalls.cpp
    report/observer.cpp report/report.cpp report/timed_call.cpp
    requests/activity.cpp requests/collective.cpp requests/completion.cpp requests/errors.cpp
    requests/inbox.cpp requests/messages.cpp requests/probes.cpp requests/receiver.cpp
    requests/requests.cpp requests/sender.cpp requests/small_blocks.cpp
    runtime.cpp
    startup/offload.cpp startup/pmi_peers.cpp startup/pmi_wire.cpp startup/pmix_peers.cpp
    startup/roll_call.cpp startup/startup.cpp)
  dpuo_mpi_module(dpuo_back_end_${mpi} startup/exports.map)
  target_link_libraries(dpuo_back_end_${mpi} PRIVATE dpuo_client dpuo_mpi_policy)
  string(TOUPPER ${mpi} abi)
  target_sources(dpuo_back_end_${mpi} PRIVATE startup/prepare.cpp)
  target_compile_definitions(dpuo_back_end_${mpi} PRIVATE DPUO_ABI_${abi})
  target_include_directories(dpuo_back_end_${mpi} BEFORE PRIVATE abi)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # Else the linker may copy thread-local variables before the MPI's handles are filled in.
    target_compile_options(dpuo_back_end_${mpi} PRIVATE -mtls-dialect=trad)
  endif()
  dpuo_guest_library(dpuo_back_end_${mpi} -static-libgcc)
  set_target_properties(dpuo_back_end_${mpi} PROPERTIES
    PREFIX "" OUTPUT_NAME ${mpi} INSTALL_RPATH "$ORIGIN/.." BUILD_WITH_INSTALL_RPATH ON)
  add_dependencies(dpu_offload_preload dpuo_back_end_${mpi})
endforeach()
