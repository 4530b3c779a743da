# add_stand_in(<target> <SONAME> <folder> [VERSIONED] EXPORTS <glob>... SOURCES <file>...)
#
# Builds a plain file named by its SONAME. `gpumemtrace simulate` puts every file of preload/ in LD_PRELOAD,
# because PyTorch's RPATH outranks LD_LIBRARY_PATH. The files of driver/ are on no RPATH, so they are left
# to be found when first opened, as on a real machine.
#
# VERSIONED tags the exports with the SONAME, as NVIDIA does for most libraries; callers ask for that tag.
function(add_stand_in target soname folder)
  cmake_parse_arguments(ARG "VERSIONED" "" "EXPORTS;SOURCES" ${ARGN})
  set(destination "${PRIVATE_LIB_DIR}/simulator/${folder}")

  add_library(${target} SHARED ${ARG_SOURCES})
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME "${soname}" SUFFIX ""
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${destination}"
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../driver")
  install_binary(${target} "${destination}" "$ORIGIN/../driver")

  # Nothing else is exported: a preloaded copy of a C++ template would displace the job's own.
  set(script "${CMAKE_CURRENT_BINARY_DIR}/${target}.map")
  set(tag "")
  if(ARG_VERSIONED)
    set(tag "${soname}")
  endif()
  file(CONFIGURE OUTPUT "${script}" CONTENT "${tag} { global: ${ARG_EXPORTS}; local: *; };\n")
  set_target_properties(${target} PROPERTIES LINK_DEPENDS "${script}")

  target_link_libraries(${target} PRIVATE cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE
    "LINKER:--version-script=${script}"
    # The system's libstdc++, loaded this early, would displace a newer one that the job needs.
    -static-libstdc++ -static-libgcc
    # A library's calls to itself must bypass a profiler's hooks, which would see them twice.
    LINKER:-Bsymbolic
    LINKER:--gc-sections,--as-needed,-z,defs,-z,nodelete)
endfunction()

# find_stand_in_header(<variable> <library> <header>)
# Sets the variable to the header's folder. If there is none, notes the library as skipped.
function(find_stand_in_header variable library header)
  find_path(header_folder "${header}" HINTS ${nvidia_include_dirs} NO_CACHE)
  set(${variable} "${header_folder}" PARENT_SCOPE)
  if(NOT header_folder)
    set_property(GLOBAL APPEND PROPERTY SKIPPED_STAND_INS ${library})
  endif()
endfunction()
