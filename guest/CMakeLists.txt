# Guests' code is compiled on first use, for the kernel and the rdma-core at hand, so only its source is put
# beside the programs. The copy has abi/ inside it, so that it is whole.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS agent/* image/* modules/* provider/* dkms.conf ../abi/*)
set(copy ${PROJECT_BINARY_DIR}/lib/cnuas/guest)
add_custom_command(OUTPUT ${copy}/dkms.conf
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${copy}
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR} ${copy}
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${PROJECT_SOURCE_DIR}/abi ${copy}/abi
  DEPENDS ${sources}
  COMMENT "Copying the guests' sources")
add_custom_target(guest_sources DEPENDS ${copy}/dkms.conf)
