find_path(SLURM_INCLUDE_DIR slurm/spank.h REQUIRED)

add_library(spank_dpu_offload MODULE
  given_option.cpp installation.cpp job_script.cpp option.cpp plugin.cpp refusal.cpp run_option.cpp
  run_step.cpp shepherd.cpp slurm.cpp step.cpp task_environment.cpp)
target_include_directories(spank_dpu_offload SYSTEM PRIVATE "${SLURM_INCLUDE_DIR}")
target_link_libraries(spank_dpu_offload PRIVATE dpuo_launcher_protocol dpuo_proc_info ${CMAKE_DL_LIBS})

# srun loads the plugin under the user's LD_LIBRARY_PATH, which may hold any libstdc++ or none.
# Slurm's own symbols come from the program that loads it, and lazily, since doctor has none of them.
target_link_options(spank_dpu_offload PRIVATE
  -static-libstdc++ -static-libgcc LINKER:-z,lazy "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(spank_dpu_offload PROPERTIES
  PREFIX ""
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/slurm")
install(TARGETS spank_dpu_offload DESTINATION "${CMAKE_INSTALL_LIBDIR}/slurm" COMPONENT plugin)
