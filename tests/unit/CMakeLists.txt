find_package(Catch2 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(unit_tests ${sources})
compile_in_batches(unit_tests)
target_link_libraries(unit_tests PRIVATE analysis fit_plan recording Catch2::Catch2WithMain)
target_compile_options(unit_tests PRIVATE -O0)
target_compile_definitions(unit_tests PRIVATE TESTS_FOLDER="${PROJECT_SOURCE_DIR}/tests")
add_test(NAME unit_tests COMMAND unit_tests)

# The Python tests build these themselves. Listing them gives clang-tidy their flags.
file(GLOB programs CONFIGURE_DEPENDS ../jobs/*.cpp ../simulator/*.cpp)
add_library(test_programs OBJECT EXCLUDE_FROM_ALL ${programs})
target_link_libraries(test_programs PRIVATE cuda_headers)
