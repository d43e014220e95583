# Which calls go to the DPU. It knows nothing of MPI or UCC.
add_library(dpuo_policy STATIC route.cpp route_table.cpp series.cpp)
target_link_libraries(dpuo_policy PUBLIC dpuo_operation)
