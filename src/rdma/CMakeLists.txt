add_subdirectory(fabric)
