# Compilers and libraries for binaries that run on glibc 2.28.
channels: [conda-forge]
dependencies:
  - gxx_linux-64=13
  - sysroot_linux-64=2.28
  - sqlite=3.28  # the last build that has a static library
  - libunwind
  - fmt=11
  - tsl_robin_map
  - cli11
  - nlohmann_json
  - libboost-headers
  - elfutils
  - zlib
  - zstd-static
  - nodejs=20
