add_library(dpuo_operation STATIC blocks.cpp operation.cpp reduce.cpp traits.cpp)
target_link_libraries(dpuo_operation PUBLIC dpuo_common)
set_source_files_properties(reduce.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")
