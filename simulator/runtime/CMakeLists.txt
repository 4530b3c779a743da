# Compiler-generated code calls these, and no public header declares them.
set(registration_names
  __cudaRegisterFatBinaryEnd __cudaUnregisterFatBinary __cudaRegisterVar __cudaRegisterManagedVar
  __cudaRegisterHostVar __cudaRegisterUnifiedTable __cudaInitModule)

foreach(major IN LISTS cuda_majors)
  set(target sim_runtime${major})
  string(REPLACE "11" "11.0" soname libcudart.so.${major})
  add_stand_in(${target} ${soname} preload VERSIONED EXPORTS "cuda*" "__cuda*" SOURCES
    array.cpp copy.cpp device.cpp entry_points.cpp errors.cpp fat_binary.cpp graph.cpp imports.cpp kernel.cpp
    memory.cpp missing_code.cpp properties.cpp stream.cpp)
  target_compile_definitions(${target} PRIVATE CUDA_MAJOR=${major})
  target_link_libraries(${target} PRIVATE sim_machine)

  find_api_names(names PREFIX "_*cuda[A-Z]" HEADERS cuda_runtime_api.h LIBRARY ${soname})
  add_stubs(${target}
    NAMES ${names} ${registration_names} cudaProfilerInitialize cudaProfilerStart cudaProfilerStop
    ERROR 801 # cudaErrorNotSupported
    SUCCEED "^__cuda(Register|Unregister|InitModule)" "^cudaFuncSet" "^cudaProfiler" "^cudaSetDeviceFlags"
            "^cudaDevice(SetCacheConfig|SetSharedMemConfig)" "^cudaLogs(Register|Unregister)Callback"
            "^cudaDevice(En|Dis)ablePeerAccess" "^cudaMem(Advise|PrefetchAsync|PoolSetAccess|cpyToSymbol)"
            "^cudaStream(Query|SetAttribute|AttachMemAsync)" "^cudaEventQuery" "^cudaGraphDebugDotPrint")
endforeach()
