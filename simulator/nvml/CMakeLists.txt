find_stand_in_header(folder NVML nvml.h)
if(NOT folder)
  return()
endif()

add_stand_in(sim_nvml libnvidia-ml.so.1 driver EXPORTS "nvml*" SOURCES nvml.cpp)
target_include_directories(sim_nvml SYSTEM PRIVATE "${folder}")
target_link_libraries(sim_nvml PRIVATE sim_machine)

find_api_names(names PREFIX "nvml[A-Z]" HEADERS nvml.h)
add_stubs(sim_nvml NAMES ${names}
  ERROR 3 # NVML_ERROR_NOT_SUPPORTED
  QUIET "NvLink"
  # PyTorch insists on success, and reads its own untouched structure as "no fabric".
  # vLLM reads its zeros as "no confidential computing".
  SUCCEED "^nvmlDeviceGetGpuFabricInfo" "^nvmlSystemGetConfComputeState$")
