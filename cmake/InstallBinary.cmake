# install_binary(<target> <folder> [<RPATH>]) installs a program or library with that RPATH, or with none.
# conda-forge's compilers add their own folder to every RPATH, and CMake would leave it there.
function(install_binary target folder)
  install(TARGETS ${target} DESTINATION "${folder}")
  set(change --remove-rpath)
  if(ARGN)
    set(change "--set-rpath [[${ARGN}]]")
  endif()
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND [[${PATCHELF}]] ${change}
    \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder}/$<TARGET_FILE_NAME:${target}>\")")
endfunction()
