add_executable(long_job EXCLUDE_FROM_ALL long_job.cpp)
target_link_libraries(long_job PRIVATE recording)
