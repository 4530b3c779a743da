// cuSOLVER's dense routines, as far as torch.linalg calls them. Each asks for its workspace, computes
// nothing, and reports success in `info`. The arguments that do not matter here have no names.
#include <climits>

#include "simulator/common/api.h"
#include "simulator/common/driver_route.h"
#include "simulator/libraries/cusolver_workspaces.h"
#include "simulator/libraries/linear_algebra.h"

using namespace simulator;

namespace {

// Values of cusolverStatus_t.
constexpr int kNotInitialized = 1, kAllocationFailed = 2, kInvalidValue = 3;

// The routines whose names begin with a type count elements, in 32 bits.
int tell_elements(int* out, int64_t count) {
  return count > INT_MAX ? kInvalidValue : succeed_with(out, count);
}

// Those that begin with X take a cudaDataType, and count bytes on the device and on the host.
int tell_bytes(size_t* on_device, size_t* on_host, int type, int64_t count) {
  constexpr int kFloat = 0, kComplexDouble = 5;
  set_if_given(on_host, 0);
  return succeed_with(on_device, count * (type == kFloat ? 4 : type == kComplexDouble ? 16 : 8));
}

}  // namespace

// Gives the routine for float to the other types. The complex ones may have another name.
#define OTHER_TYPES(real, complex)                \
  ALIAS(cusolverDnD##real, cusolverDnS##real);    \
  ALIAS(cusolverDnC##complex, cusolverDnS##real); \
  ALIAS(cusolverDnZ##complex, cusolverDnS##real)

// The handle is the address of its memory. On an H100 that was half as much again as a cuBLAS handle's.
EXPORT int cusolverDnCreate(CUdeviceptr* out) {
  if (ensure_context()) return kNotInitialized;
  return DRIVER(cuMemAlloc)(out, cublas_handle_bytes() * 3 / 2) ? kAllocationFailed : 0;
}

EXPORT int cusolverDnDestroy(CUdeviceptr handle) { return DRIVER(cuMemFree)(handle) ? kNotInitialized : 0; }

EXPORT int cusolverDnCreateParams(void** out) { return succeed_with_handle(out); }
ALIAS(cusolverDnCreateGesvdjInfo, cusolverDnCreateParams);
ALIAS(cusolverDnCreateSyevjInfo, cusolverDnCreateParams);

// Cholesky, LU and LDL

EXPORT int cusolverDnSpotrf_bufferSize(Any, Any, int n, Any, Any, int* out) {
  return tell_elements(out, workspace::potrf(n));
}
OTHER_TYPES(potrf_bufferSize, potrf_bufferSize);

EXPORT int cusolverDnSpotrf(Any, Any, Any, Any, Any, Any, Any, int* info) { return report_success(info); }
OTHER_TYPES(potrf, potrf);

EXPORT int cusolverDnXpotrf_bufferSize(Any, Any, Any, int64_t n, int type, Any, Any, Any, size_t* on_device,
                                       size_t* on_host) {
  return tell_bytes(on_device, on_host, type, workspace::potrf(n));
}

EXPORT int cusolverDnXpotrf(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, int* info) {
  return report_success(info);
}

EXPORT int cusolverDnSpotrfBatched(Any, Any, Any, Any, Any, int* info, int batch) {
  return report_success(info, batch);
}
OTHER_TYPES(potrfBatched, potrfBatched);

EXPORT int cusolverDnSpotrs(Any, Any, Any, Any, Any, Any, Any, Any, int* info) {
  return report_success(info);
}
OTHER_TYPES(potrs, potrs);

EXPORT int cusolverDnSpotrsBatched(Any, Any, Any, Any, Any, Any, Any, Any, int* info) {
  return report_success(info);
}
OTHER_TYPES(potrsBatched, potrsBatched);

EXPORT int cusolverDnXpotrs(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, int* info) {
  return report_success(info);
}

EXPORT int cusolverDnSgetrf_bufferSize(Any, int m, int n, Any, Any, int* out) {
  return tell_elements(out, workspace::getrf(m, n));
}
OTHER_TYPES(getrf_bufferSize, getrf_bufferSize);

EXPORT int cusolverDnSgetrf(Any, Any, Any, Any, Any, Any, Any, int* info) { return report_success(info); }
OTHER_TYPES(getrf, getrf);

EXPORT int cusolverDnSgetrs(Any, Any, Any, Any, Any, Any, Any, Any, Any, int* info) {
  return report_success(info);
}
OTHER_TYPES(getrs, getrs);

EXPORT int cusolverDnXgetrf_bufferSize(Any, Any, int64_t m, int64_t n, int type, Any, Any, Any,
                                       size_t* on_device, size_t* on_host) {
  return tell_bytes(on_device, on_host, type, workspace::getrf(m, n));
}

EXPORT int cusolverDnXgetrf(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, int* info) {
  return report_success(info);
}

EXPORT int cusolverDnXgetrs(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, int* info) {
  return report_success(info);
}

EXPORT int cusolverDnSsytrf_bufferSize(Any, int n, Any, Any, int* out) {
  return tell_elements(out, workspace::sytrf(n));
}
OTHER_TYPES(sytrf_bufferSize, sytrf_bufferSize);

EXPORT int cusolverDnSsytrf(Any, Any, Any, Any, Any, Any, Any, Any, int* info) {
  return report_success(info);
}
OTHER_TYPES(sytrf, sytrf);

EXPORT int cusolverDnXsytrs_bufferSize(Any, Any, Any, Any, int type, Any, Any, Any, Any, Any, Any,
                                       size_t* on_device, size_t* on_host) {
  return tell_bytes(on_device, on_host, type, 0);
}

EXPORT int cusolverDnXsytrs(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any,
                            int* info) {
  return report_success(info);
}

// QR

EXPORT int cusolverDnSgeqrf_bufferSize(Any, int m, int n, Any, Any, int* out) {
  return tell_elements(out, workspace::geqrf(m, n));
}
OTHER_TYPES(geqrf_bufferSize, geqrf_bufferSize);

EXPORT int cusolverDnSgeqrf(Any, Any, Any, Any, Any, Any, Any, Any, int* info) {
  return report_success(info);
}
OTHER_TYPES(geqrf, geqrf);

EXPORT int cusolverDnXgeqrf_bufferSize(Any, Any, int64_t m, int64_t n, int type, Any, Any, Any, Any, Any,
                                       size_t* on_device, size_t* on_host) {
  return tell_bytes(on_device, on_host, type, workspace::geqrf(m, n));
}

EXPORT int cusolverDnXgeqrf(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, int* info) {
  return report_success(info);
}

EXPORT int cusolverDnSorgqr_bufferSize(Any, int m, int n, Any, Any, Any, Any, int* out) {
  return tell_elements(out, workspace::orgqr(m, n));
}
OTHER_TYPES(orgqr_bufferSize, ungqr_bufferSize);

EXPORT int cusolverDnSorgqr(Any, Any, Any, Any, Any, Any, Any, Any, Any, int* info) {
  return report_success(info);
}
OTHER_TYPES(orgqr, ungqr);

EXPORT int cusolverDnSormqr_bufferSize(Any, Any, Any, int m, int n, int k, Any, Any, Any, Any, Any,
                                       int* out) {
  return tell_elements(out, workspace::ormqr(m, n, k));
}
OTHER_TYPES(ormqr_bufferSize, unmqr_bufferSize);

EXPORT int cusolverDnSormqr(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, int* info) {
  return report_success(info);
}
OTHER_TYPES(ormqr, unmqr);

// Eigenvalues

EXPORT int cusolverDnSsyevd_bufferSize(Any, Any, Any, int n, Any, Any, Any, int* out) {
  return tell_elements(out, workspace::syevd(n));
}
OTHER_TYPES(syevd_bufferSize, heevd_bufferSize);

EXPORT int cusolverDnSsyevd(Any, Any, Any, Any, Any, Any, Any, Any, Any, int* info) {
  return report_success(info);
}
OTHER_TYPES(syevd, heevd);

EXPORT int cusolverDnXsyevd_bufferSize(Any, Any, Any, Any, int64_t n, int type, Any, Any, Any, Any, Any,
                                       size_t* on_device, size_t* on_host) {
  return tell_bytes(on_device, on_host, type, workspace::syevd(n));
}

EXPORT int cusolverDnXsyevd(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any,
                            int* info) {
  return report_success(info);
}

EXPORT int cusolverDnXsyevBatched_bufferSize(Any, Any, Any, Any, int64_t n, int type, Any, Any, Any, Any, Any,
                                             size_t* on_device, size_t* on_host, int64_t batch) {
  return tell_bytes(on_device, on_host, type, batch * workspace::syevd(n));
}

EXPORT int cusolverDnXsyevBatched(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any,
                                  int* info, int64_t batch) {
  return report_success(info, batch);
}

EXPORT int cusolverDnSsyevj_bufferSize(Any, Any, Any, int n, Any, Any, Any, int* out) {
  return tell_elements(out, workspace::syevj(n));
}
OTHER_TYPES(syevj_bufferSize, heevj_bufferSize);

EXPORT int cusolverDnSsyevj(Any, Any, Any, Any, Any, Any, Any, Any, Any, int* info) {
  return report_success(info);
}
OTHER_TYPES(syevj, heevj);

EXPORT int cusolverDnSsyevjBatched_bufferSize(Any, Any, Any, int n, Any, Any, Any, int* out, Any, int batch) {
  return tell_elements(out, batch * workspace::syevj_of_batch(n));
}
OTHER_TYPES(syevjBatched_bufferSize, heevjBatched_bufferSize);

EXPORT int cusolverDnSsyevjBatched(Any, Any, Any, Any, Any, Any, Any, Any, Any, int* info, Any, int batch) {
  return report_success(info, batch);
}
OTHER_TYPES(syevjBatched, heevjBatched);

EXPORT int cusolverDnXgeev_bufferSize(Any, Any, Any, Any, int64_t n, int type, Any, Any, Any, Any, Any, Any,
                                      Any, Any, Any, Any, Any, size_t* on_device, size_t* on_host) {
  return tell_bytes(on_device, on_host, type, workspace::geev(n));
}

EXPORT int cusolverDnXgeev(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any,
                           Any, Any, Any, Any, Any, int* info) {
  return report_success(info);
}

// Singular values

EXPORT int cusolverDnSgesvd_bufferSize(Any, int m, int n, int* out) {
  return tell_elements(out, workspace::gesvd(m, n));
}
OTHER_TYPES(gesvd_bufferSize, gesvd_bufferSize);

EXPORT int cusolverDnSgesvd(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any,
                            int* info) {
  return report_success(info);
}
OTHER_TYPES(gesvd, gesvd);

EXPORT int cusolverDnSgesvdj_bufferSize(Any, Any, int is_economical, int m, int n, Any, Any, Any, Any, Any,
                                        Any, Any, int* out) {
  return tell_elements(out, workspace::gesvdj(m, n, is_economical));
}
OTHER_TYPES(gesvdj_bufferSize, gesvdj_bufferSize);

EXPORT int cusolverDnSgesvdj(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any,
                             int* info) {
  return report_success(info);
}
OTHER_TYPES(gesvdj, gesvdj);

EXPORT int cusolverDnSgesvdjBatched_bufferSize(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any,
                                               int* out) {
  return tell_elements(out, workspace::kGesvdjOfBatch);
}
OTHER_TYPES(gesvdjBatched_bufferSize, gesvdjBatched_bufferSize);

EXPORT int cusolverDnSgesvdjBatched(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any,
                                    int* info, Any, int batch) {
  return report_success(info, batch);
}
OTHER_TYPES(gesvdjBatched, gesvdjBatched);

EXPORT int cusolverDnSgesvdaStridedBatched_bufferSize(Any, Any, Any, int m, int n, Any, Any, Any, Any, Any,
                                                      Any, Any, Any, Any, Any, Any, int* out, int batch) {
  return tell_elements(out, batch * workspace::gesvda(m, n, true));
}
ALIAS(cusolverDnCgesvdaStridedBatched_bufferSize, cusolverDnSgesvdaStridedBatched_bufferSize);

EXPORT int cusolverDnDgesvdaStridedBatched_bufferSize(Any, Any, Any, int m, int n, Any, Any, Any, Any, Any,
                                                      Any, Any, Any, Any, Any, Any, int* out, int batch) {
  return tell_elements(out, batch * workspace::gesvda(m, n, false));
}
ALIAS(cusolverDnZgesvdaStridedBatched_bufferSize, cusolverDnDgesvdaStridedBatched_bufferSize);

EXPORT int cusolverDnSgesvdaStridedBatched(Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any, Any,
                                           Any, Any, Any, Any, Any, int* info, Any, int batch) {
  return report_success(info, batch);
}
OTHER_TYPES(gesvdaStridedBatched, gesvdaStridedBatched);
