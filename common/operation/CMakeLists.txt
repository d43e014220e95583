add_library(dpuo_operation STATIC blocks.cpp disagreement.cpp operation.cpp traits.cpp)
target_link_libraries(dpuo_operation PUBLIC dpuo_common)
