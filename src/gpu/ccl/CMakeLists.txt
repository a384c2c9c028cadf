cnuas_library(mesh SOURCES bootstrap.cc mesh.cc settings.cc sockets.cc verbs.cc USES cnuas_link_endpoint ibverbs)
set_source_files_properties(bootstrap.cc communicator_api.cc recording.cc settings.cc PROPERTIES COMPILE_OPTIONS ${QUICK_O0})

cnuas_library(collectives
  SOURCES choices.cc executor.cc operation.cc schedule.cc
  USES cnuas_base cnuas_link_arithmetic
  TESTS collectives_test.cc TEST_USES cnuas_link_endpoint)

# cnuas_job_library(NAME SOURCES...): a shared library for users' programs, which cnuas-cc finds as -lNAME.
function(cnuas_job_library name)
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PRIVATE cnuas_mesh)
  cnuas_uses_cuda(${name} cnuasrt cuda_driver)
  target_compile_options(${name} PRIVATE ${QUICK_OG})
  # Its threads outlive any dlclose.
  target_link_options(${name} PRIVATE LINKER:-z,nodelete LINKER:-z,defs
                      LINKER:--version-script=${CMAKE_CURRENT_FUNCTION_LIST_DIR}/exports.map)
  # Only the linker sees the borrowed name. Programs ask for ours, so they never load the original by mistake.
  set_target_properties(${name} PROPERTIES
    OUTPUT_NAME cnuas-${name} BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
  add_custom_command(TARGET ${name} POST_BUILD WORKING_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
    COMMAND ${CMAKE_COMMAND} -E create_symlink libcnuas-${name}.so lib${name}.so)
endfunction()

cnuas_job_library(nccl communicator.cc communicator_api.cc group.cc handle.cc operation_api.cc recording.cc)
target_link_libraries(nccl PRIVATE cnuas_collectives)
