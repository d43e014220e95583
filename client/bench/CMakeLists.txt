include(Mpi)
find_package(CLI11 REQUIRED)
if(DPUO_MPIS)
  pkg_check_modules(DPUO_FFTW REQUIRED IMPORTED_TARGET fftw3)
endif()

add_library(dpuo_bench_settings STATIC settings.cpp)
target_link_libraries(dpuo_bench_settings PUBLIC dpuo_common PRIVATE CLI11::CLI11)
target_compile_options(dpuo_bench_settings PRIVATE -O0)  # CLI11 is slow to optimise

add_executable(dpu-offload-bench main.cpp)
target_link_libraries(dpu-offload-bench PRIVATE dpuo_bench_settings)
install(TARGETS dpu-offload-bench COMPONENT client)

foreach(mpi IN LISTS DPUO_MPIS)
  add_executable(bench.${mpi} calls.cpp collective.cpp fft.cpp messages.cpp mpi_main.cpp overlap.cpp
    pending.cpp series.cpp timing.cpp uneven.cpp)
  target_link_libraries(bench.${mpi} PRIVATE dpuo_bench_settings dpuo_${mpi} PkgConfig::DPUO_FFTW ${CMAKE_DL_LIBS})
  set_target_properties(bench.${mpi} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/dpu-offload")
  add_dependencies(dpu-offload-bench bench.${mpi})
  install(TARGETS bench.${mpi} RUNTIME DESTINATION "${CMAKE_INSTALL_LIBDIR}/dpu-offload" COMPONENT client)
endforeach()

# These two use the C API and no MPI.
add_executable(bench.channel channel.cpp)
target_link_libraries(bench.channel PRIVATE dpuo_bench_settings)
add_dependencies(dpu-offload-bench bench.channel)
add_executable(probe probe.cpp)
target_link_libraries(probe PRIVATE dpuo_ucx)
foreach(program bench.channel probe)
  target_link_libraries(${program} PRIVATE dpu_offload dpuo_rank_setup)
  set_target_properties(${program} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/dpu-offload"
    INSTALL_RPATH "$ORIGIN/.." BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${program} RUNTIME DESTINATION "${CMAKE_INSTALL_LIBDIR}/dpu-offload" COMPONENT client)
endforeach()
