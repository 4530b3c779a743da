add_library(recording STATIC
  fold/accounts.cpp fold/event_list.cpp fold/ledger.cpp fold/site_history.cpp fold/timeline.cpp fold/visits.cpp
  recorder/driver_queries.cpp recorder/event_queue.cpp recorder/output.cpp recorder/pipeline.cpp
  recorder/recording.cpp recorder/settings.cpp recorder/source_lines.cpp
  stacks/capture.cpp stacks/native_frames.cpp stacks/python_frames.cpp stacks/stack_tree.cpp
  system/loader.cpp)
target_link_libraries(recording PUBLIC trace cupti_client)

# The job's exceptions pass through these files' frames. Clean-up code there would call our private copy of
# the unwinder with the state of the job's.
set(pass_through hooks/cuda_hooks.cpp hooks/dlsym_hook.cpp hooks/torch_hooks.cpp)
set_source_files_properties(${pass_through} PROPERTIES COMPILE_OPTIONS -fno-exceptions)

add_library(preload SHARED ${pass_through}
  hooks/cuda_observers.cpp hooks/dlsym_entry.S hooks/exit_hooks.cpp hooks/forward.cpp recorder/recorder.cpp)
target_link_libraries(preload PRIVATE recording)
set_target_properties(recording preload PROPERTIES CXX_VISIBILITY_PRESET hidden)
set_target_properties(preload PROPERTIES
  OUTPUT_NAME gpumemtrace
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib"
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(preload PRIVATE -static-libstdc++ -static-libgcc
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  LINKER:--exclude-libs,ALL,--gc-sections,-z,defs,-z,nodelete)
install(TARGETS preload LIBRARY DESTINATION lib)

# Opened at run time from beside the library, so the job's machine needs none of its own.
find_library(UNWIND_LIBRARY libunwind.so.8 REQUIRED)
configure_file("${UNWIND_LIBRARY}" "${PROJECT_BINARY_DIR}/${PRIVATE_LIB_DIR}/libunwind.so.8" COPYONLY)
install(FILES "${PROJECT_BINARY_DIR}/${PRIVATE_LIB_DIR}/libunwind.so.8" DESTINATION ${PRIVATE_LIB_DIR})
