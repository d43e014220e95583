pkg_check_modules(UCX REQUIRED IMPORTED_TARGET GLOBAL ucx>=1.12)
# UCX 1.12 leaves this one out of ucx.pc.
find_library(DPUO_UCM ucm HINTS ${UCX_LIBDIR} REQUIRED)
target_link_libraries(PkgConfig::UCX INTERFACE ${DPUO_UCM})

add_library(dpuo_ucx STATIC
  adapters.cpp channel.cpp complaints.cpp context.cpp endpoint.cpp memory.cpp memory_events.cpp
  transports.cpp tuning.cpp worker.cpp)
target_include_directories(dpuo_ucx SYSTEM PUBLIC ${UCX_INCLUDE_DIRS})
target_link_libraries(dpuo_ucx PUBLIC dpuo_common ${CMAKE_DL_LIBS})
# A program of ours is linked to UCX. A library runs in a user's program, and takes
# dpuo_ucx_on_demand instead.
target_link_libraries(dpuo_ucx
  INTERFACE "$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:PkgConfig::UCX>")

if(DPUO_HOST)
  add_library(dpuo_ucx_on_demand OBJECT locate.cpp on_demand.cpp private_library.cpp private_ucx.cpp)
  target_compile_definitions(dpuo_ucx_on_demand PRIVATE DPUO_UCX_FOLDER="${UCX_LIBDIR}")
  target_link_libraries(dpuo_ucx_on_demand PUBLIC dpuo_ucx)
endif()
