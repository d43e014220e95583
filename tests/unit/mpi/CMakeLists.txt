dpuo_unit_test(mpi_policy_test
  SOURCES envelopes_test.cpp handle_map_test.cpp ledger_test.cpp route_test.cpp runs_test.cpp
          series_test.cpp tcp_wires_test.cpp type_map_test.cpp
  LIBS dpuo_mpi_common)
