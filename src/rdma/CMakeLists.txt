add_subdirectory(fabric)
add_subdirectory(wire)
