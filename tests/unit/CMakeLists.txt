find_package(Catch2 REQUIRED)

add_executable(unit_tests main.cpp amounts_test.cpp event_queue_test.cpp function_name_test.cpp leaks_test.cpp ledger_test.cpp long_jobs_test.cpp
  played_job.cpp trend_test.cpp verdicts_test.cpp)
target_link_libraries(unit_tests PRIVATE analysis recording Catch2::Catch2)
target_compile_options(unit_tests PRIVATE -O0)
add_test(NAME unit_tests COMMAND unit_tests)

# The Python tests build this one themselves. Listing it gives clang-tidy its flags.
add_library(driver_routes OBJECT EXCLUDE_FROM_ALL ../jobs/driver_routes.cpp)
