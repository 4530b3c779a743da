find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS command/amounts.cpp model/*.cpp verdicts/*.cpp results/*.cpp output/*.cpp)
list(FILTER sources EXCLUDE REGEX "/html.cpp$")
add_library(analysis STATIC ${sources})
compile_in_batches(analysis)
target_link_libraries(analysis PUBLIC trace PRIVATE nlohmann_json::nlohmann_json)

add_executable(gpumemtrace command/child.cpp command/commands.cpp command/launch.cpp command/main.cpp output/html.cpp)
# Parsing takes no time, and optimising the parser takes a minute.
set_source_files_properties(command/main.cpp PROPERTIES COMPILE_OPTIONS -O0)
embed_file(gpumemtrace viewer_page "${VIEWER_PAGE}")
add_dependencies(gpumemtrace viewer_page)
target_compile_definitions(gpumemtrace PRIVATE GPUMEMTRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(gpumemtrace PRIVATE analysis CLI11::CLI11)
target_link_options(gpumemtrace PRIVATE -static-libstdc++ -static-libgcc)
set_target_properties(gpumemtrace PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
install(TARGETS gpumemtrace RUNTIME DESTINATION bin)
