# What the stand-ins share: the devices, their memory, and a little state of the process.
add_stand_in(sim_machine libgpumemtrace_machine.so driver EXPORTS "_ZN9simulator*" "gpumemtrace_simulator_*"
  SOURCES activity.cpp holdings.cpp identity.cpp last_error.cpp ledger.cpp settings.cpp)
