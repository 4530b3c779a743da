# libunwind is opened at run time from beside the library, so the job's machine needs none of its own. The loader
# would hand it to a job that asks for its usual name, so the copy gets another. So does the liblzma that it needs.
set(private_folder "${PROJECT_BINARY_DIR}/${PRIVATE_LIB_DIR}")

function(patch name)
  execute_process(COMMAND "${PATCHELF}" ${ARGN} "${private_folder}/${name}" COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(install_renamed original name)
  find_library(path_of_${original} ${original} REQUIRED)
  configure_file("${path_of_${original}}" "${private_folder}/${name}" COPYONLY)
  patch(${name} --set-soname ${name})
  install(FILES "${private_folder}/${name}" DESTINATION ${PRIVATE_LIB_DIR})
endfunction()

install_renamed(libunwind.so.8 libgpumemtrace_unwind.so)
execute_process(COMMAND "${PATCHELF}" --print-needed "${private_folder}/libgpumemtrace_unwind.so" OUTPUT_VARIABLE needed)
if(needed MATCHES "liblzma.so.5")
  install_renamed(liblzma.so.5 libgpumemtrace_lzma.so)
  patch(libgpumemtrace_unwind.so --replace-needed liblzma.so.5 libgpumemtrace_lzma.so)
endif()
patch(libgpumemtrace_unwind.so --force-rpath --set-rpath "$ORIGIN")
