# `make fuzz` builds this with Clang. Other builds only list it, which gives clang-tidy its flags.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(fuzz EXCLUDE_FROM_ALL ${sources} ../../preload/hooks/nvtx_names.cpp)
compile_in_batches(fuzz)
target_compile_definitions(fuzz PRIVATE SAMPLE_TRACE="${PROJECT_SOURCE_DIR}/tests/samples/format-4.db")
target_link_libraries(fuzz PRIVATE exports live recording)
target_compile_options(fuzz PRIVATE -O0)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
