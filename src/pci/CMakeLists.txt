cnuas_library(pci
  SOURCES config_space.cc device.cc guest_memory.cc msix.cc proxy.cc vfio_user.cc
  USES cnuas_os
  TESTS pci_test.cc)
# The two transports give their messages the same private names.
set_source_files_properties(vfio_user.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
