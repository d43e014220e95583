# The preloaded library finds UCC, and loads ucc.so when the program makes a context.
target_sources(dpu_offload_preload PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}/preload.cpp")

add_library(dpuo_ucc MODULE
  arguments.cpp context.cpp hooks.cpp request.cpp scattered.cpp team.cpp
  ../api/describe.cpp)
dpuo_mpi_module(dpuo_ucc exports.map)
target_link_libraries(dpuo_ucc PRIVATE dpuo_client dpuo_policy)
dpuo_guest_library(dpuo_ucc -static-libgcc)
set_target_properties(dpuo_ucc PROPERTIES PREFIX "" OUTPUT_NAME ucc)
add_dependencies(dpu_offload_preload dpuo_ucc)
