include(../cmake/Demangler.cmake)
include(../cmake/Elfutils.cmake)

file(GLOB sources CONFIGURE_DEPENDS snapshots/*.cpp)
add_library(snapshots STATIC ${sources})
compile_in_batches(snapshots)
target_link_libraries(snapshots PUBLIC aggregating)

file(GLOB sources CONFIGURE_DEPENDS command/amounts.cpp command/gpus.cpp model/*.cpp verdicts/*.cpp verdicts/*/*.cpp
  input/*.cpp results/*.cpp diff/*.cpp
  output/*/*.cpp output/wording/*/*.cpp symbols/*.cpp)
list(FILTER sources EXCLUDE REGEX "/html.cpp$")
add_library(analysis STATIC ${sources})
compile_in_batches(analysis)
# Each batch pays for fmt's implementation, and reading a trace takes longer than analyzing it.
set_target_properties(analysis PROPERTIES UNITY_BUILD_BATCH_SIZE 18)
set(lightly_optimised $<$<CONFIG:Release>:-O1>)
target_compile_options(analysis PRIVATE ${lightly_optimised})
target_link_libraries(analysis PUBLIC trace snapshots PRIVATE demangler elfutils nlohmann_json::nlohmann_json)

foreach(part exports live)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${part}/*.cpp)
  add_library(${part} STATIC ${sources})
  compile_in_batches(${part})
  set_target_properties(${part} PROPERTIES UNITY_BUILD_BATCH_SIZE 18)
  target_compile_options(${part} PRIVATE ${lightly_optimised})
  target_link_libraries(${part} PUBLIC analysis)
endforeach()
target_link_libraries(live PRIVATE nlohmann_json::nlohmann_json Threads::Threads)
target_include_directories(live SYSTEM PRIVATE "${BEAST_INCLUDE_DIR}")
# Boost's templates are slow to optimise, and the server only copies text to a socket.
set_source_files_properties(live/metrics_server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)

file(GLOB doctor CONFIGURE_DEPENDS command/doctor/*.cpp)
add_executable(gpumemtrace command/child.cpp command/commands.cpp command/launch.cpp command/main.cpp output/page/html.cpp ${doctor}
  command/for_python.cpp command/help.cpp command/checkpoint_store.cpp command/one_rank.cpp command/signal_witness.cpp)
compile_in_batches(gpumemtrace)
# None of this takes any time to run, and optimising the parser takes a minute.
target_compile_options(gpumemtrace PRIVATE -O0)
embed_file(gpumemtrace viewer_page "${VIEWER_PAGE}")
add_dependencies(gpumemtrace viewer_page)
target_compile_definitions(gpumemtrace PRIVATE GPUMEMTRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(gpumemtrace PRIVATE exports live CLI11::CLI11 nlohmann_json::nlohmann_json)
target_link_options(gpumemtrace PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(gpumemtrace PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
install_binary(gpumemtrace bin)

add_subdirectory(fit)
