# The programs that soak.py keeps running on the blades.
if(NOT TARGET connection_channel)
  return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_executable(soak_peer client.cc connection.cc peer_main.cc server.cc)
target_link_libraries(soak_peer PRIVATE connection_channel)
target_include_directories(soak_peer PRIVATE ../connections)

add_executable(soak_rank rank_main.cc)
target_link_libraries(soak_rank PRIVATE nccl)
cnuas_uses_cuda(soak_rank cnuasrt)
target_include_directories(soak_rank SYSTEM PRIVATE ${PROJECT_SOURCE_DIR}/src/gpu/include)
set_target_properties(soak_rank PROPERTIES BUILD_RPATH_USE_ORIGIN ON)

add_custom_target(soak DEPENDS cnuas cnuas-gpud cnuas-launch soak_peer soak_rank)
