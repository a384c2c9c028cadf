# cnuas_cuda_library(NAME FILE SOURCES...): one of the three libraries that stand in for NVIDIA's. None has a
# soname, for the reason in compiler/toolkit.cmake, and each finds the others beside itself before any of NVIDIA's.
function(cnuas_cuda_library name file)
  add_library(${name} SHARED ${ARGN})
  set_target_properties(${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${file} SUFFIX "" NO_SONAME ON BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_compile_options(${name} PRIVATE ${QUICK_OG})
  # The driver's threads outlive any dlclose.
  target_link_options(${name} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                      LINKER:-z,nodelete LINKER:-z,defs LINKER:--disable-new-dtags)
endfunction()

# cnuas_uses_cuda(TARGET LIBRARY...) links by file name, so that the target can be moved along with them.
function(cnuas_uses_cuda target)
  foreach(library IN LISTS ARGN)
    add_dependencies(${target} ${library})
    target_link_libraries(${target} PRIVATE -L${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
      -Wl,--push-state,--no-as-needed,-l:$<TARGET_FILE_NAME:${library}>,--pop-state)
  endforeach()
endfunction()

cnuas_cuda_library(cuda_driver libcuda.so.1
  allocator.cc boundary.cc capture.cc command.cc copies.cc devices.cc driver.cc events.cc graph.cc launches.cc memory.cc
  module.cc peers.cc session.cc sharing.cc streams.cc
  api.cc context_api.cc dma_buf_api.cc entry_points.cc memory_api.cc module_api.cc stream_api.cc)
target_link_libraries(cuda_driver PRIVATE cnuas_access)
set_target_properties(cuda_driver PROPERTIES CXX_VISIBILITY_PRESET default VISIBILITY_INLINES_HIDDEN ON
                      UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
target_compile_options(cuda_driver PRIVATE -fno-semantic-interposition $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
