# What runs no job, and so can be tested apart from the command.
add_library(fit_plan STATIC curve.cpp search.cpp variables.cpp)
target_link_libraries(fit_plan PUBLIC analysis)

add_library(fit OBJECT command.cpp json.cpp need.cpp scan.cpp text.cpp trial.cpp)
target_link_libraries(fit PRIVATE fit_plan nlohmann_json::nlohmann_json)

foreach(part fit_plan fit)
  compile_in_batches(${part})
  # None of this takes any time to run.
  target_compile_options(${part} PRIVATE -O0)
endforeach()
target_link_libraries(gpumemtrace PRIVATE fit fit_plan)
