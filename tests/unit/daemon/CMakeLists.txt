# Libraries, because unit tests are built without optimisation and these move much data.
add_library(dpuo_scenario STATIC ../data/scenario.cpp)
target_link_libraries(dpuo_scenario PUBLIC dpuo_data)
add_library(dpuo_simulator STATIC simulator.cpp)
target_link_libraries(dpuo_simulator PUBLIC dpuo_engine dpuo_scenario)

dpuo_unit_test(daemon_test SOURCES mailbox_test.cpp reduce_test.cpp sparse_test.cpp schedule_test.cpp LIBS dpuo_simulator)
