# The command aggregates PyTorch's snapshots with it too.
file(GLOB sources CONFIGURE_DEPENDS aggregate/*.cpp)
add_library(aggregating STATIC ${sources})
compile_in_batches(aggregating)
target_link_libraries(aggregating PUBLIC trace tsl::robin_map)

file(GLOB sources CONFIGURE_DEPENDS cpython/*.cpp loops/*.cpp metadata/*.cpp monitor/*.cpp recorder/*.cpp stacks/*.cpp system/*.cpp)
list(FILTER sources EXCLUDE REGEX "/recorder.cpp$")
add_library(recording STATIC ${sources})
compile_in_batches(recording)
# In a batch, GCC takes the file for a header and warns of its private types.
set_source_files_properties(stacks/capture.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(recording PUBLIC aggregating cupti_client)

# The job's exceptions pass through these files' frames. Clean-up code there would call our private copy of
# the unwinder with the state of the job's.
set(pass_through agent/requests.cpp agent/watch.cpp hooks/cuda_hooks.cpp hooks/dlsym_hook.cpp
  hooks/torch_hooks.cpp)
set_source_files_properties(${pass_through} PROPERTIES COMPILE_OPTIONS "-fno-exceptions;-fno-lto")

file(GLOB sources CONFIGURE_DEPENDS agent/*.cpp api/*.cpp holders/*.cpp hooks/*.cpp late_start/*.cpp)
add_library(preload SHARED ${sources} hooks/dlsym_entry.S recorder/recorder.cpp)
compile_in_batches(preload)
target_link_libraries(preload PRIVATE recording)

# The agent's files as one text, in which `tail` heads each with its name.
set(agent "${PROJECT_SOURCE_DIR}/python/agent")
file(GLOB_RECURSE agent_files CONFIGURE_DEPENDS RELATIVE "${agent}" "${agent}/*.py")
list(TRANSFORM agent_files PREPEND "${agent}/" OUTPUT_VARIABLE agent_paths)
add_custom_command(OUTPUT agent.txt DEPENDS ${agent_paths} WORKING_DIRECTORY "${agent}"
  COMMAND tail -v -n +1 ${agent_files} > "${CMAKE_CURRENT_BINARY_DIR}/agent.txt")
target_sources(preload PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/agent.txt")
embed_file(preload agent_files "${CMAKE_CURRENT_BINARY_DIR}/agent.txt")
embed_file(preload agent_boot "${agent}/boot.py")

set_target_properties(aggregating recording preload PROPERTIES CXX_VISIBILITY_PRESET hidden)
# For system/hot_path.h.
set_target_properties(aggregating recording preload PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
# A hook's thread-local variables then cost no call.
target_compile_options(recording PUBLIC -ftls-model=initial-exec)
set_target_properties(preload PROPERTIES
  OUTPUT_NAME gpumemtrace
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib"
  LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(preload PRIVATE -static-libstdc++ -static-libgcc
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map"
  LINKER:--exclude-libs,ALL,--gc-sections,-z,defs,-z,nodelete)
install_binary(preload lib)
install(FILES ../include/gpumemtrace.h DESTINATION include)

include(../cmake/PrivateUnwind.cmake)
