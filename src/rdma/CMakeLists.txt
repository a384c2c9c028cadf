add_subdirectory(fabric)
add_subdirectory(wire)
add_subdirectory(preload)
