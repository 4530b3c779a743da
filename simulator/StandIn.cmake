# add_stand_in(<target> <SONAME> <preload|driver> [VERSIONED] SOURCES <file>...)
#
# Builds a plain file named by its SONAME. `gpumemtrace simulate` puts every file of preload/ in LD_PRELOAD,
# because PyTorch's RPATH outranks LD_LIBRARY_PATH. The files of driver/ are on no RPATH, so they are left
# to be found when first opened, as on a real machine.
function(add_stand_in target soname folder)
  cmake_parse_arguments(ARG "VERSIONED" "" "SOURCES" ${ARGN})
  set(destination "${PRIVATE_LIB_DIR}/simulator/${folder}")

  add_library(${target} SHARED ${ARG_SOURCES})
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME "${soname}" SUFFIX ""
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${destination}"
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../driver")
  install(TARGETS ${target} LIBRARY DESTINATION "${destination}")

  target_link_libraries(${target} PRIVATE cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE
    # A preloaded system libstdc++ would displace a newer one that the job needs.
    -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL,--gc-sections,--as-needed
    # A library's calls to itself must bypass a profiler's hooks, which would see them twice.
    LINKER:-Bsymbolic
    LINKER:-z,defs,-z,nodelete)
  if(ARG_VERSIONED)
    # NVIDIA tags most libraries' symbols with their SONAME, and callers ask for that tag.
    target_link_options(${target} PRIVATE LINKER:--default-symver)
  endif()
endfunction()
