# Schedules and their executor, which need no network.
add_library(dpuo_engine STATIC
  engine/executor.cpp engine/layout.cpp engine/mailbox.cpp
  engine/running_operation.cpp engine/spare.cpp memory/pool.cpp
  algorithms/algorithms.cpp algorithms/allgather.cpp algorithms/allreduce.cpp algorithms/bcast.cpp
  algorithms/pairs.cpp algorithms/reduce.cpp algorithms/reduce_scatter.cpp algorithms/steps.cpp
  algorithms/tree.cpp)
target_link_libraries(dpuo_engine PUBLIC dpuo_data)

add_executable(dpu-offload-daemon
  links/link.cpp links/peer_link.cpp links/rank_link.cpp
  memory/budget.cpp memory/memory_requests.cpp memory/rank_memory.cpp memory/unstaged_probe.cpp
  server/gate.cpp server/main.cpp server/poller.cpp server/resources.cpp server/server.cpp
  server/session.cpp server/startup.cpp)
target_link_libraries(dpu-offload-daemon PRIVATE dpuo_engine dpuo_rank_setup)
install(TARGETS dpu-offload-daemon COMPONENT dpu)
