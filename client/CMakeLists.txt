# PMIx is opened at run time, so that an MPI with its own copy never meets a second one.
pkg_check_modules(PMIX REQUIRED pmix)

# A rank's session, for the C API and the MPI interposer.
add_library(dpuo_client STATIC
  memory/cuda.cpp memory/gpu_direct.cpp memory/memory_service.cpp memory/own_block.cpp
  memory/pinning.cpp memory/served_windows.cpp
  session/connection.cpp session/notifier.cpp session/progress.cpp session/session.cpp
  session/wire_up.cpp)
target_include_directories(dpuo_client PUBLIC include)
target_link_libraries(dpuo_client PUBLIC dpuo_data dpuo_rank_setup Threads::Threads)

add_library(dpu_offload SHARED
  api/api.cpp api/boundary.cpp api/collectives.cpp api/describe.cpp api/handles.cpp
  api/messages.cpp session/pmix.cpp)
target_include_directories(dpu_offload
  PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
         "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_include_directories(dpu_offload SYSTEM PRIVATE ${PMIX_INCLUDE_DIRS})
target_link_libraries(dpu_offload PRIVATE dpuo_client)
dpuo_guest_library(dpu_offload)
target_link_options(dpu_offload PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map")
set_target_properties(dpu_offload PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
add_library(dpu-offload::dpu_offload ALIAS dpu_offload)

install(TARGETS dpu_offload EXPORT dpu-offload LIBRARY COMPONENT client NAMELINK_COMPONENT dev)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT dev)

include(CMakePackageConfigHelpers)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/dpu-offload")
install(EXPORT dpu-offload FILE dpu-offload-config.cmake NAMESPACE dpu-offload::
        DESTINATION "${package_folder}" COMPONENT dev)
write_basic_package_version_file(dpu-offload-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/dpu-offload-config-version.cmake"
        DESTINATION "${package_folder}" COMPONENT dev)
configure_file(dpu-offload.pc.in dpu-offload.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/dpu-offload.pc"
        DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig" COMPONENT dev)
install(DIRECTORY examples DESTINATION "${CMAKE_INSTALL_DATADIR}/dpu-offload" COMPONENT dev)
