dpuo_unit_test(mpi_policy_test
  SOURCES envelopes_test.cpp handle_map_test.cpp ledger_test.cpp route_test.cpp runs_test.cpp
          report_test.cpp series_test.cpp tcp_wires_test.cpp type_map_test.cpp
  LIBS dpuo_mpi_common)

# The interposer's layers between fake ports. Any one ABI will do.
get_property(layers GLOBAL PROPERTY DPUO_MPI_LAYERS)
add_library(dpuo_faked_layers OBJECT ${layers})
target_link_libraries(dpuo_faked_layers PUBLIC dpuo_mpi_common ${CMAKE_DL_LIBS})
target_compile_definitions(dpuo_faked_layers PUBLIC DPUO_ABI_MPICH)
target_include_directories(dpuo_faked_layers BEFORE PUBLIC "${PROJECT_SOURCE_DIR}/client/mpi/abi")
target_compile_options(dpuo_faked_layers PRIVATE -O1)
dpuo_unit_test(mpi_orders_test
  SOURCES observer_test.cpp orders_test.cpp fake/fake_dpus.cpp fake/fake_mpi.cpp fake/program.cpp fake/scheduler.cpp
          fake/world.cpp
  LIBS dpuo_faked_layers)
target_compile_options(mpi_orders_test PRIVATE -Og)
