# The records have CUDA 13's layout. A job built for CUDA 12 loads its real CUPTI, which then fails to start.
if(cuda_version LESS 13000)
  set_property(GLOBAL APPEND PROPERTY SKIPPED_STAND_INS "CUPTI 13")
  return()
endif()

add_stand_in(sim_cupti libcupti.so.13 preload VERSIONED EXPORTS "cupti*"
  SOURCES activity.cpp activity_buffers.cpp results.cpp subscriber.cpp)
target_link_libraries(sim_cupti PRIVATE sim_machine)

find_api_names(names PREFIX "cupti[A-Z]" HEADERS cupti_activity.h cupti_callbacks.h LIBRARY libcupti.so.13)
add_stubs(sim_cupti NAMES ${names}
  ERROR 27 # CUPTI_ERROR_NOT_SUPPORTED
  # These tune the device's buffers, or kinds of record that are never made.
  SUCCEED "^cuptiActivity(SetAttribute|(Push|Pop)ExternalCorrelationId)"
          "^cuptiActivityEnable(RuntimeApi|DriverApi|CudaEventDeviceTimestamps)")
