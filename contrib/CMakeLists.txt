set(data "${CMAKE_INSTALL_DATADIR}/dpu-offload")

# These files name the prefix, which `cmake --install --prefix` may still change.
function(dpuo_install_template template destination component)
  get_filename_component(name "${template}" NAME_WLE)
  set(filled "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  install(CODE "
    get_filename_component(prefix \"\${CMAKE_INSTALL_PREFIX}\" ABSOLUTE)
    set(libdir \"${CMAKE_INSTALL_LIBDIR}\")
    configure_file(\"${CMAKE_CURRENT_SOURCE_DIR}/${template}\" \"${filled}\" @ONLY)"
    COMPONENT ${component})
  install(FILES "${filled}" DESTINATION "${destination}" COMPONENT ${component})
endfunction()

if(DPUO_HOST)
  dpuo_install_template(packaging/plugstack.conf.in "${data}" plugin)
  install(DIRECTORY examples DESTINATION "${data}" COMPONENT plugin)
  configure_file(dpu-offload-site-check "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/dpu-offload-site-check" COPYONLY)
  install(PROGRAMS dpu-offload-site-check TYPE BIN COMPONENT client)
endif()
if(DPUO_DPU)
  dpuo_install_template(systemd/dpu-offload-agent.service.in lib/systemd/system dpu)
endif()
