add_stand_in(sim_driver libcuda.so.1 driver EXPORTS "cu*" SOURCES
  address_space.cpp array.cpp capture.cpp code.cpp context.cpp context_lifetime.cpp copy.cpp device.cpp
  entry_points.cpp errors.cpp export_tables.cpp first_forms.cpp graph.cpp graph_memory.cpp green_context.cpp
  imports.cpp kernel.cpp lock.cpp memory.cpp pages.cpp pool.cpp regions.cpp stream.cpp synchronization.cpp
  virtual_memory.cpp visible_devices.cpp)
target_link_libraries(sim_driver PRIVATE sim_machine)

find_api_names(names PREFIX "cu[A-Z]" HEADERS cuda.h)
# Those that some versions of cuda.h do not declare by name.
list(APPEND names
  cuCtxCreate_v2 cuCtxCreate_v3 cuCtxGetDevice_v2 cuCtxSynchronize_v2 cuEventElapsedTime_v2
  cuGraphInstantiateWithFlags cuProfilerStart cuProfilerStop cuStreamGetCaptureInfo_v2 cuStreamGetCaptureInfo_v3)

add_stubs(sim_driver TABLE NAMES ${names}
  ERROR 801 # CUDA_ERROR_NOT_SUPPORTED
  SUCCEED "^cu(Func|Kernel)Set" "^cuTensorMap" "^cuCtxSet(CacheConfig|Flags)" "^cuCtx(En|Dis)ablePeerAccess"
          "^cuDevicePrimaryCtxSetFlags" "^cuProfiler" "^cuLogs(Register|Unregister)Callback"
          "^cuMem(Advise|PrefetchAsync|SetAccess|PoolSetAccess|MapArrayAsync)"
          "^cuStream(Query|WriteValue|WaitValue)" "^cuEventQuery" "^cuGraphDebugDotPrint")
