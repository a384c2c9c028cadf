# find_package(Cnuas [COMPONENTS gpu]) gives Cnuas::cnuas, the command. CnuasGpu.cmake says what `gpu` adds.
cmake_policy(VERSION 3.21...3.25)

# The real path, because /lib may be a link to /usr/lib.
file(REAL_PATH "${CMAKE_CURRENT_LIST_DIR}" _cnuas_tree)
cmake_path(SET _cnuas_tree NORMALIZE "${_cnuas_tree}/../../cnuas")

if(NOT TARGET Cnuas::cnuas)
  add_executable(Cnuas::cnuas IMPORTED)
  set_target_properties(Cnuas::cnuas PROPERTIES IMPORTED_LOCATION "${_cnuas_tree}/bin/cnuas")
endif()
include("${CMAKE_CURRENT_LIST_DIR}/CnuasGpu.cmake" OPTIONAL)

foreach(_cnuas_component IN LISTS Cnuas_FIND_COMPONENTS)
  if(Cnuas_FIND_REQUIRED_${_cnuas_component} AND NOT Cnuas_${_cnuas_component}_FOUND)
    set(Cnuas_FOUND FALSE)
    set(Cnuas_NOT_FOUND_MESSAGE
        "'${_cnuas_component}' is not installed. The only component is 'gpu', from the package cnuas-gpu.")
  endif()
endforeach()
unset(_cnuas_tree)
