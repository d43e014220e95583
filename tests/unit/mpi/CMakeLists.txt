dpuo_unit_test(mpi_policy_test
  SOURCES landings_test.cpp ledger_test.cpp matching_test.cpp route_test.cpp runs_test.cpp
          trial_test.cpp
  LIBS dpuo_mpi_policy)
