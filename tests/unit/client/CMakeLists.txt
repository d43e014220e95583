add_library(dpuo_scenario_post STATIC ../data/post.cpp)
target_link_libraries(dpuo_scenario_post PUBLIC dpu_offload dpuo_scenario)

dpuo_unit_test(client_test
  SOURCES channel_test.cpp collectives_test.cpp faults_test.cpp loopback.cpp messages_test.cpp
          notify_test.cpp spin_test.cpp
  LIBS dpuo_scenario_post)
target_compile_definitions(client_test PRIVATE DPUO_DAEMON_PATH="$<TARGET_FILE:dpu-offload-daemon>")
add_dependencies(client_test dpu-offload-daemon)

dpuo_unit_test(session_test SOURCES loopback.cpp session_test.cpp LIBS dpuo_client dpu_offload)
target_compile_definitions(session_test PRIVATE DPUO_DAEMON_PATH="$<TARGET_FILE:dpu-offload-daemon>")
add_dependencies(session_test dpu-offload-daemon)

# A sanitizer must be the first library of its process.
if(NOT DPUO_SANITIZE)
  add_library(held_connect MODULE held_connect.c)
  set_target_properties(held_connect PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/lib")
  dpuo_unit_test(connecting_test SOURCES connecting_test.cpp held_connect.c loopback.cpp
    LIBS dpuo_scenario_post)
  target_compile_definitions(connecting_test PRIVATE
    DPUO_DAEMON_PATH="$<TARGET_FILE:dpu-offload-daemon>"
    DPUO_HELD_CONNECT_PATH="$<TARGET_FILE:held_connect>")
  add_dependencies(connecting_test dpu-offload-daemon held_connect)
endif()

# These need a direct path on loopback, and the stand-in exported handles in UCX's headers.
if(UCX_VERSION VERSION_GREATER_EQUAL 1.17 AND NOT DPUO_SANITIZE)
  add_library(export_stand_in SHARED export_stand_in.cpp)
  target_link_libraries(export_stand_in PRIVATE PkgConfig::UCX ${CMAKE_DL_LIBS})
  add_library(slow_copies MODULE slow_copies.c)
  set_target_properties(export_stand_in slow_copies PROPERTIES
    CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/lib")
  dpuo_unit_test(direct_path_test SOURCES loopback.cpp probe_test.cpp unstaged_test.cpp
    LIBS dpuo_scenario_post ${CMAKE_DL_LIBS})
  target_compile_definitions(direct_path_test PRIVATE
    DPUO_DAEMON_PATH="$<TARGET_FILE:dpu-offload-daemon>"
    DPUO_SLOW_COPIES_PATH="$<TARGET_FILE:slow_copies>"
    DPUO_STAND_IN_PATH="$<TARGET_FILE:export_stand_in>")
  add_dependencies(direct_path_test dpu-offload-daemon export_stand_in slow_copies)
endif()
