// The one list of hooked CUDA functions. Exported symbols and the wrappers handed out by dlsym and
// cuGetProcAddress are all made from it.
//
// X(symbol, the name that users know and cuGetProcAddress takes, the CUDA version from which that name means
//   this symbol, what prepares for the call, what observes it, and how many words it takes on the stack, if
//   any)
//
// A function belongs here only if it takes no floating-point argument and returns a status. The runtime's
// functions do their work through the driver's, so most are here only to give it their name. Any function of
// the driver's that runs out of memory is recorded as refused, and some are here only for that.
#pragma once

// clang-format off
#define GPUMEMTRACE_CUDA_FUNCTIONS(X)                                                                        \
  ONE(X, cudaMalloc,                          0, nothing, allocated)                                         \
  ONE(X, cudaMallocManaged,                   0, nothing, allocated_managed)                                 \
  ONE(X, cudaMallocPitch,                     0, nothing, allocated_rows)                                    \
  ONE(X, cudaMalloc3D,                        0, nothing, named, 3)                                          \
  ONE(X, cudaFree,                            0, nothing, freed)                                             \
  ONE(X, cudaMallocHost,                      0, nothing, allocated_host)                                    \
  ONE(X, cudaHostAlloc,                       0, nothing, allocated_host)                                    \
  ONE(X, cudaHostRegister,                    0, nothing, pinned_host)                                       \
  ONE(X, cudaFreeHost,                        0, nothing, freed_host)                                        \
  ONE(X, cudaHostUnregister,                  0, nothing, freed_host)                                        \
  ONE(X, cudaMallocArray,                     0, nothing, named)                                             \
  ONE(X, cudaMalloc3DArray,                   0, nothing, named, 3)                                          \
  ONE(X, cudaMallocMipmappedArray,            0, nothing, named, 3)                                          \
  ONE(X, cudaIpcOpenMemHandle,                0, nothing, named, 8)                                          \
  TWINS(X, cudaMallocAsync,                   0, nothing, allocated_async)                                   \
  TWINS(X, cudaMallocFromPoolAsync,           0, nothing, allocated_from_pool)                               \
  TWINS(X, cudaFreeAsync,                     0, nothing, freed)                                             \
                                                                                                             \
  REVISED(X, cuMemAlloc, _v2,              3020, to_take, allocated)                                         \
  ONE(X, cuMemAllocManaged,                6000, to_take, allocated_managed)                                 \
  REVISED(X, cuMemAllocPitch, _v2,         3020, to_take, allocated_rows)                                    \
  REVISED(X, cuMemFree, _v2,               3020, to_free, freed)                                             \
  REVISED(X, cuMemAllocHost, _v2,          3020, nothing, allocated_host)                                    \
  ONE(X, cuMemHostAlloc,                   2020, nothing, allocated_host)                                    \
  ONE(X, cuMemHostRegister,                4000, nothing, pinned_host)                                       \
  REVISED(X, cuMemHostRegister, _v2,       6050, nothing, pinned_host)                                       \
  ONE(X, cuMemFreeHost,                    2000, nothing, freed_host)                                        \
  ONE(X, cuMemHostUnregister,              4000, nothing, freed_host)                                        \
                                                                                                             \
  REVISED(X, cuArrayCreate, _v2,           3020, to_take, created_flat_array)                                \
  REVISED(X, cuArray3DCreate, _v2,         3020, to_take, created_array)                                     \
  ONE(X, cuMipmappedArrayCreate,           5000, to_take, created_mipmap)                                    \
  ONE(X, cuArrayDestroy,                   2000, to_free, destroyed_array)                                   \
  ONE(X, cuMipmappedArrayDestroy,          5000, to_free, destroyed_array)                                   \
                                                                                                             \
  TWINS(X, cuMemAllocAsync,               11020, nothing, allocated_async)                                   \
  TWINS(X, cuMemAllocFromPoolAsync,       11020, nothing, allocated_from_pool)                               \
  TWINS(X, cuMemFreeAsync,                11020, to_free_async, freed)                                       \
  ONE(X, cuMemPoolDestroy,                11020, to_destroy_pool, named)                                     \
                                                                                                             \
  ONE(X, cuMemCreate,                     10020, to_take, created_handle)                                    \
  ONE(X, cuMemRetainAllocationHandle,     11000, nothing, retained_handle)                                   \
  ONE(X, cuMemRelease,                    10020, to_free, released_handle)                                   \
  ONE(X, cuMemMap,                        10020, nothing, mapped)                                            \
  ONE(X, cuMemUnmap,                      10020, to_free, unmapped)                                          \
                                                                                                             \
  ONE(X, cuMemImportFromShareableHandle,  10020, nothing, imported_handle)                                   \
  ONE(X, cuMemPoolImportPointer,          11020, nothing, imported_from_pool)                                \
  ONE(X, cuIpcOpenMemHandle,               4010, nothing, imported, 8)                                       \
  REVISED(X, cuIpcOpenMemHandle, _v2,     11000, nothing, imported, 8)                                       \
  ONE(X, cuIpcCloseMemHandle,              4010, nothing, freed)                                             \
  ONE(X, cuExternalMemoryGetMappedBuffer, 10000, nothing, imported)                                          \
  ONE(X, cuExternalMemoryGetMappedMipmappedArray, 10000, nothing, imported_mipmap)                           \
                                                                                                             \
  ONE(X, cuGraphAddMemAllocNode,          11040, nothing, added_allocation_node)                             \
  ONE(X, cuGraphAddNode,                  12020, nothing, added_node)                                        \
  REVISED(X, cuGraphAddNode, _v2,         12030, nothing, added_node_with_edges)                             \
  TWINS(X, cuGraphLaunch,                 10000, to_run_graph, changed_graph_memory)                         \
  TWINS(X, cuGraphUpload,                 11010, to_run_graph, changed_graph_memory)                         \
  ONE(X, cuDeviceGraphMemTrim,            11040, to_free, changed_graph_memory)                              \
                                                                                                             \
  ONE(X, cuDevicePrimaryCtxRetain,         7000, to_retain_context, retained_context)                        \
  ONE(X, cuDevicePrimaryCtxRelease,        7000, to_free, released_context)                                  \
  REVISED(X, cuDevicePrimaryCtxRelease, _v2, 11000, to_free, released_context)                               \
  ONE(X, cuDevicePrimaryCtxReset,          7000, to_free, reset_context)                                     \
  REVISED(X, cuDevicePrimaryCtxReset, _v2, 11000, to_free, reset_context)                                    \
  ONE(X, cuCtxCreate,                      2000, to_create_context, created_context)                         \
  REVISED(X, cuCtxCreate, _v2,             3020, to_create_context, created_context)                         \
  REVISED(X, cuCtxCreate, _v3,            11040, to_create_context_v3, created_context)                      \
  REVISED(X, cuCtxCreate, _v4,            12050, to_create_context_v4, created_context)                      \
  ONE(X, cuCtxDestroy,                     2000, to_free, destroyed_context)                                 \
  REVISED(X, cuCtxDestroy, _v2,            4000, to_free, destroyed_context)                                 \
  ONE(X, cuGreenCtxCreate,                12040, to_create_context, created_green_context)                   \
  ONE(X, cuCtxFromGreenCtx,               12040, nothing, converted_green_context)                           \
  ONE(X, cuGreenCtxDestroy,               12040, to_destroy_green_context, destroyed_green_context)          \
  ONE(X, cuCtxSetLimit,                    3010, to_load, resized_context)                                   \
  ONE(X, cuStreamCreate,                   2000, to_change_streams, resized_context)                         \
  ONE(X, cuStreamCreateWithPriority,       5050, to_change_streams, resized_context)                         \
  ONE(X, cuGreenCtxStreamCreate,          12050, to_change_streams, resized_context)                         \
  ONE(X, cuStreamDestroy,                  2000, to_change_streams, resized_context)                         \
  REVISED(X, cuStreamDestroy, _v2,         4000, to_change_streams, resized_context)                         \
                                                                                                             \
  ONE(X, cuModuleLoad,                     2000, to_load, loaded)                                            \
  ONE(X, cuModuleLoadData,                 2000, to_load, loaded)                                            \
  ONE(X, cuModuleLoadDataEx,               2010, to_load, loaded)                                            \
  ONE(X, cuModuleLoadFatBinary,            2000, to_load, loaded)                                            \
  ONE(X, cuModuleUnload,                   2000, to_unload, unloaded)                                        \
  ONE(X, cuLibraryLoadData,               12000, to_load_everywhere, loaded, 2)                              \
  ONE(X, cuLibraryLoadFromFile,           12000, to_load_everywhere, loaded, 2)                              \
  ONE(X, cuLibraryUnload,                 12000, to_unload_everywhere, unloaded)                             \
  ONE(X, cuGraphInstantiateWithFlags,     11040, to_load, loaded)                                            \
  TWINS(X, cuGraphInstantiateWithParams,  12000, to_load, loaded)                                            \
  ONE(X, cuGraphExecDestroy,              10000, to_unload, unloaded)                                        \
  ONE(X, cuModuleGetFunction,              2000, to_get_function, loaded_lazily)                                  \
  REVISED(X, cuModuleGetGlobal, _v2,       3020, to_use_third, loaded_lazily)                                \
  ONE(X, cuLibraryGetGlobal,              12000, to_use_third, loaded_lazily)                                \
  ONE(X, cuLibraryGetModule,              12000, to_use_second, loaded_lazily)                               \
  ONE(X, cuKernelGetFunction,             12000, to_use_second, loaded_lazily)                               \
  ONE(X, cuFuncLoad,                      12040, to_use_first, loaded_lazily)                                \
  ONE(X, cuFuncSetAttribute,               9000, to_use_first, loaded_lazily)                                \
  ONE(X, cuFuncGetAttribute,               2020, to_use_third, loaded_lazily)                                \
  TWINS(X, cuLaunchKernel,                 4000, to_use_first, loaded_lazily, 5)                             \
  TWINS(X, cuLaunchCooperativeKernel,      9000, to_use_first, loaded_lazily, 4)                             \
  TWINS(X, cuLaunchKernelEx,              11060, to_use_second, loaded_lazily)                               \
                                                                                                             \
  ONE(X, cuEventCreate,                    2000, never, named)                                               \
  ONE(X, cuEventSynchronize,               2000, never, named)                                               \
  TWINS(X, cuStreamSynchronize,            2000, never, named)                                               \
  ONE(X, cuCtxSynchronize,                 2000, never, named)                                               \
  REVISED(X, cuCtxSynchronize, _v2,       13000, never, named)                                               \
  TWINS(X, cuStreamEndCapture,            10000, never, named)                                               \
  ONE(X, cuCtxEnablePeerAccess,            4000, never, named)                                               \
  ONE(X, cuMemSetAccess,                  10020, never, named)                                               \
                                                                                                             \
  ONE(X, cuGetProcAddress,                11030, nothing, looked_up)                                         \
  REVISED(X, cuGetProcAddress, _v2,       12000, nothing, looked_up)                                         \
  REVISED(X, cublasSetWorkspace, _v2,         0, to_give_workspace, gave_workspace)                          \
                                                                                                             \
  ONE(X, cuptiSubscribe,                      0, to_want_cupti, named)                                       \
  REVISED(X, cuptiSubscribe, _v2,             0, to_want_fresh_cupti, named)                                 \
  ONE(X, cuptiGetTimestamp,                   0, to_ask_cupti, named)                                        \
  ONE(X, cuptiActivityRegisterCallbacks,      0, to_want_cupti, named)                                       \
  ONE(X, cuptiActivityEnable,                 0, to_want_cupti, named)                                       \
  ONE(X, cuptiActivitySetAttribute,           0, to_want_cupti, named)                                       \
  ONE(X, cuptiActivityRegisterTimestampCallback, 0, to_want_cupti, named)                                    \
  ONE(X, cuptiFinalize,                       0, to_want_cupti, named)

#define ONE(X, name, ...) X(name, name, __VA_ARGS__)
#define REVISED(X, name, suffix, ...) X(name##suffix, name, __VA_ARGS__)
// With its variant for per-thread default streams.
#define TWINS(X, name, ...) X(name, name, __VA_ARGS__) X(name##_ptsz, name, __VA_ARGS__)
// clang-format on
