# What the stand-ins share: the devices, their memory, and a little state of the process.
add_stand_in(sim_machine libgpumemtrace_machine.so driver EXPORTS "_ZN9simulator*" "gpumemtrace_simulator_*"
  SOURCES activity.cpp holdings.cpp identity.cpp last_error.cpp ledger.cpp python.cpp settings.cpp values.cpp)
embed_file(sim_machine python_boot "${PROJECT_SOURCE_DIR}/simulator/python/boot.py")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/simulator/python" DESTINATION lib/gpumemtrace/simulator
  FILES_MATCHING PATTERN "*.py" PATTERN boot.py EXCLUDE PATTERN __pycache__ EXCLUDE)
