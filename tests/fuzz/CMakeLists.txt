# `make fuzz` builds this with Clang. Other builds only list it, which gives clang-tidy its flags.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX sample_binary)
add_executable(fuzz EXCLUDE_FROM_ALL ${sources} ../../preload/hooks/nvtx_names.cpp)
set(of_simulator machine/identity.cpp machine/settings.cpp runtime/fat_binary.cpp)
list(TRANSFORM of_simulator PREPEND ../../simulator/)
target_sources(fuzz PRIVATE ${of_simulator})

# A small binary with inlined functions in its debug information.
add_library(sample_binary MODULE EXCLUDE_FROM_ALL sample_binary.cpp)
target_compile_options(sample_binary PRIVATE -g2 -O1 -fno-sanitize=all)
target_link_options(sample_binary PRIVATE -fno-sanitize=all -nostdlib -Wl,-z,noseparate-code)
add_dependencies(fuzz sample_binary)
target_compile_definitions(fuzz PRIVATE SAMPLE_BINARY="$<TARGET_FILE:sample_binary>")

compile_in_batches(fuzz)
target_compile_definitions(fuzz PRIVATE SAMPLE_TRACE="${PROJECT_SOURCE_DIR}/tests/samples/format-4.db"
  SAMPLE_SNAPSHOT="${PROJECT_SOURCE_DIR}/tests/samples/snapshot-2.16.pickle")
target_link_libraries(fuzz PRIVATE exports fit_plan live recording)
target_compile_options(fuzz PRIVATE -O0)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
