add_stand_in(sim_machine libgpumemtrace_machine.so driver SOURCES ledger.cpp settings.cpp)
