# What the plugin and the ranks need: no library but libc and the C++ runtime.
add_library(dpuo_rank_setup STATIC
  job/launcher_call.cpp job/node_setup.cpp job/options.cpp job/rank_setup.cpp job/run_request.cpp
  job/variables.cpp v1/endpoint_file.cpp)
target_link_libraries(dpuo_rank_setup PUBLIC dpuo_common)

find_package(tomlplusplus 3 REQUIRED)
add_library(dpuo_config STATIC
  site/agent_config.cpp site/node_map.cpp site/profile_file.cpp site/site_config.cpp
  site/site_writer.cpp site/toml_table.cpp)
target_link_libraries(dpuo_config PUBLIC dpuo_rank_setup PRIVATE dpuo_operation)
option(DPUO_EMBED_TOML "Compile toml++ in from its headers, which the compiler must find" OFF)
if(NOT DPUO_EMBED_TOML)
  target_link_libraries(dpuo_config PRIVATE tomlplusplus::tomlplusplus)
endif()

install(FILES samples/site.toml samples/site-full.toml samples/profile.toml
        DESTINATION "${CMAKE_INSTALL_DATADIR}/dpu-offload/samples" COMPONENT plugin)
install(FILES samples/agent.toml
        DESTINATION "${CMAKE_INSTALL_DATADIR}/dpu-offload/samples" COMPONENT dpu)
