# The packages go into the build folder, so that the source tree may be read-only or serve several builds.
set(manifests package.json package-lock.json .npmrc)
list(TRANSFORM manifests PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
set(installed "${CMAKE_CURRENT_BINARY_DIR}/packages.stamp")
add_custom_command(OUTPUT "${installed}"
  COMMAND "${CMAKE_COMMAND}" -E copy ${manifests} .
  COMMAND "${NPM_PROGRAM}" ci --omit=dev
  COMMAND "${CMAKE_COMMAND}" -E touch "${installed}"
  DEPENDS ${manifests}
  COMMENT "Installing the viewer's npm packages"
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
set(page "${CMAKE_CURRENT_BINARY_DIR}/page.html")
add_custom_command(OUTPUT "${page}"
  COMMAND "${NODE_PROGRAM}" "${CMAKE_CURRENT_SOURCE_DIR}/build.js" "${page}"
  DEPENDS "${installed}" build.js bundle.js tsconfig.json ${sources}
  COMMENT "Bundling the viewer"
  VERBATIM)

add_custom_target(viewer_page DEPENDS "${page}")
set(VIEWER_PAGE "${page}" PARENT_SCOPE)
