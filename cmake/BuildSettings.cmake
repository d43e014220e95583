# Compiler flags and the layout of the build tree, which mirrors the install tree.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Most of the time goes into headers, so a target's sources are compiled as one.
option(CMAKE_UNITY_BUILD "Compile each target as one unit" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

find_program(DPUO_CCACHE ccache)
if(DPUO_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_C_COMPILER_LAUNCHER "${DPUO_CCACHE}")
  set(CMAKE_CXX_COMPILER_LAUNCHER "${DPUO_CCACHE}")
endif()

# The parts find each other by relative path, so a tree works under any prefix.
# As a PATH, a value from the command line would be made absolute.
set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Library folder, one level below the prefix")
if(CMAKE_INSTALL_LIBDIR MATCHES "/")
  message(FATAL_ERROR "CMAKE_INSTALL_LIBDIR must be one level below the prefix, as lib or lib64")
endif()
include(GNUInstallDirs)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

set(c_family "$<COMPILE_LANGUAGE:C,CXX>")
add_compile_options(
  "$<${c_family}:-Wall;-Wextra;-Wshadow;-Wformat=2;-Wno-missing-field-initializers>"
  "$<${c_family}:-fstack-protector-strong;-ffunction-sections;-fdata-sections>")
add_link_options(LINKER:--gc-sections LINKER:--as-needed LINKER:-z,relro)
if(DPUO_WERROR)
  add_compile_options("$<${c_family}:-Werror>")
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 warns falsely about std::string's operator+ (GCC bug 105329).
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>")
endif()

# dpuo_guest_library(TARGET [LINK_OPTION...]): for a library that runs in a user's program. That may
# bring any UCX and any C++ runtime, before or after us, so it asks the dynamic linker for neither.
function(dpuo_guest_library target)
  target_link_libraries(${target} PRIVATE dpuo_ucx_on_demand)
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  if(NOT DPUO_SANITIZE)
    target_link_options(${target} PRIVATE -static-libstdc++ ${ARGN} LINKER:--no-undefined)
  endif()
endfunction()

if(DPUO_TRACE)
  add_compile_definitions(DPUO_TRACE)
endif()
if(DPUO_SANITIZE)
  add_compile_options("$<${c_family}:-fsanitize=${DPUO_SANITIZE};-fno-sanitize-recover=all>"
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${DPUO_SANITIZE})
endif()
