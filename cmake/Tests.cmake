find_package(GTest REQUIRED)
include(GoogleTest)

# dpuo_test_program(NAME SOURCES ... LIBS ...): a program that the cluster tests run.
function(dpuo_test_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBS")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBS})
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
endfunction()

# dpuo_unit_test(NAME SOURCES ... LIBS ...): a GoogleTest program that ctest runs.
function(dpuo_unit_test name)
  dpuo_test_program(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE GTest::gtest_main)
  target_compile_definitions(${name} PRIVATE DPUO_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Optimising GoogleTest's macros takes longer than running the tests.
  target_compile_options(${name} PRIVATE -O0)
  # The library's private UCX is out of a test's reach, so only its output shows a complaint.
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT 300 FAIL_REGULAR_EXPRESSION "UCX  (WARN|ERROR)")
endfunction()
