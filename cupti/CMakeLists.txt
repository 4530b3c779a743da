add_library(cupti_client STATIC memory_records.cpp session.cpp work_records.cpp)
compile_in_batches(cupti_client)
target_link_libraries(cupti_client PUBLIC cuda_headers fmt::fmt-header-only)
