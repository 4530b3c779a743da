# CUDA 13's headers declare the records of both.
if(cuda_version LESS 13000)
  set_property(GLOBAL APPEND PROPERTY SKIPPED_STAND_INS CUPTI)
  return()
endif()

# CUPTI 12 is not preloaded. It has the records of CUDA 12.4, which a job built for a later 12.x would misread,
# and a lookup with no version would find it before CUPTI 13.
set(folder_12 cupti12)
set(folder_13 preload)

foreach(major IN ITEMS 12 13)
  set(target sim_cupti${major})
  add_stand_in(${target} libcupti.so.${major} ${folder_${major}} VERSIONED EXPORTS "cupti*"
    SOURCES activity.cpp activity_buffers.cpp callbacks.cpp records.cpp results.cpp)
  target_compile_definitions(${target} PRIVATE CUDA_MAJOR=${major})
  target_link_libraries(${target} PRIVATE sim_machine)

  find_api_names(names PREFIX "cupti[A-Z]" HEADERS cupti_activity.h cupti_callbacks.h LIBRARY libcupti.so.${major})
  add_stubs(${target} NAMES ${names}
    ERROR 27 # CUPTI_ERROR_NOT_SUPPORTED
    # These tune the device's buffers, or kinds of record that are never made.
    SUCCEED "^cuptiActivity(SetAttribute|(Push|Pop)ExternalCorrelationId)"
            "^cuptiActivityEnable(RuntimeApi|DriverApi|CudaEventDeviceTimestamps)")
endforeach()
