set(preload "${PROJECT_SOURCE_DIR}/client/mpi/preload")
dpuo_unit_test(preload_test SOURCES editor_test.cpp "${preload}/editor.cpp" "${preload}/loaded_object.cpp")
