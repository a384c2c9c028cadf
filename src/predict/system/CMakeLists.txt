# The shipped systems are compiled in, so that the program needs no file beside it.
set(built_in "")
foreach(name a100 h100 h200 b200 gb200-nvl72)
  file(READ files/${name}.toml text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS files/${name}.toml)
  string(APPEND built_in "{\"${name}\", R\"toml(${text})toml\"},\n")
endforeach()
file(CONFIGURE OUTPUT built_in_systems.inc CONTENT "@built_in@" @ONLY)

cnuas_library(system
  SOURCES cabling.cc cluster.cc system_file.cc
  USES cnuas_network
  TESTS system_test.cc)
target_include_directories(cnuas_system PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(cnuas_system PRIVATE ${QUICK_OG})
