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

# What needs no MPI, and so is the same for each ABI.
add_library(dpuo_mpi_common STATIC
  buffers/runs.cpp buffers/type_map.cpp
  core/envelopes.cpp core/ledger.cpp core/session_dpu.cpp core/stalls.cpp core/stopwatch.cpp
  report/advice.cpp report/callers.cpp report/function_names.cpp report/measurements.cpp
  report/prediction.cpp report/program_name.cpp report/relay.cpp report/report_file.cpp
  report/site_names.cpp report/summary.cpp
  standby/redo.cpp standby/standby.cpp standby/surviving_dpu.cpp standby/tcp_wires.cpp)
target_link_libraries(dpuo_mpi_common PUBLIC dpuo_client dpuo_policy PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw)
add_library(dpuo_source_lines MODULE report/source_lines.cpp)
dpuo_mpi_module(dpuo_source_lines report/source_lines.map)
target_link_libraries(dpuo_source_lines PRIVATE PkgConfig::LIBDW)
set_target_properties(dpuo_source_lines PROPERTIES PREFIX "" OUTPUT_NAME source_lines)
add_dependencies(dpu_offload_preload dpuo_source_lines)

# What stands between the hooks and the two ports. Tests build it against a fake MPI too.
set(layers
  buffers/datatype.cpp buffers/decode_type.cpp buffers/mirror.cpp buffers/packed.cpp
  buffers/region.cpp buffers/transfer.cpp buffers/view.cpp
  collectives/call.cpp collectives/collective.cpp collectives/edge_order.cpp collectives/reduction.cpp
  collectives/small_blocks.cpp
  completion/completion.cpp completion/requests.cpp
  core/activity.cpp core/communicator.cpp core/errors.cpp core/host.cpp core/neighbors.cpp
  core/runtime.cpp
  hooks/collectives.cpp hooks/completions.cpp hooks/messages.cpp hooks/probes.cpp
  messages/inbox.cpp messages/messages.cpp messages/notes.cpp messages/probes.cpp
  messages/receiver.cpp messages/sender.cpp
  report/observer.cpp report/timed_call.cpp)
list(TRANSFORM layers PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
set_property(GLOBAL PROPERTY DPUO_MPI_LAYERS ${layers})

# One back end for each ABI. It needs no MPI to build, and binds to the one that the program has.
foreach(mpi openmpi mpich standard)
  add_library(dpuo_back_end_${mpi} MODULE ${layers}
    hooks/constructors.cpp hooks/observed.cpp report/report.cpp
    startup/offload.cpp startup/pmi_peers.cpp startup/pmi_wire.cpp startup/pmix_peers.cpp
    startup/roll_call.cpp startup/startup.cpp)
  dpuo_mpi_module(dpuo_back_end_${mpi} startup/exports.map)
  target_link_libraries(dpuo_back_end_${mpi} PRIVATE dpuo_mpi_common)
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
