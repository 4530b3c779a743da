find_path(SQLITE_INCLUDE_DIR sqlite3.h REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(trace STATIC ${sources})
compile_in_batches(trace)
# So that calls within the library are inlined.
target_compile_options(trace PRIVATE -fno-semantic-interposition)
embed_file(trace schema_sql "${CMAKE_CURRENT_SOURCE_DIR}/schema.sql")
embed_file(trace cupti_sql "${CMAKE_CURRENT_SOURCE_DIR}/cupti.sql")
embed_file(trace detail_sql "${CMAKE_CURRENT_SOURCE_DIR}/detail.sql")
embed_file(trace loops_sql "${CMAKE_CURRENT_SOURCE_DIR}/loops.sql")
embed_file(trace iterations_sql "${CMAKE_CURRENT_SOURCE_DIR}/iterations.sql")
target_include_directories(trace SYSTEM PUBLIC "${SQLITE_INCLUDE_DIR}")
# Static, so that the job's own SQLite and ours never meet.
target_link_libraries(trace PUBLIC fmt::fmt-header-only "${STATIC_sqlite3_LIBRARY}" Threads::Threads ${CMAKE_DL_LIBS})
