find_path(DPUO_VERBS_HEADERS infiniband/verbs.h)
if(DPUO_VERBS_HEADERS)
  add_library(rxe_shim MODULE rxe_shim.c)
  add_library(verbs_spy MODULE verbs_spy.c)
  set_target_properties(rxe_shim verbs_spy PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/lib")
endif()
