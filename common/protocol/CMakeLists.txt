# What ranks and daemons say to each other.
add_library(dpuo_data STATIC handshake.cpp lifeline.cpp)
target_link_libraries(dpuo_data PUBLIC dpuo_operation dpuo_crypto dpuo_ucx)
