cnuas_library(pci
  SOURCES config_space.cc device.cc guest_memory.cc msix.cc proxy.cc vfio_user.cc
  USES cnuas_os
  TESTS pci_test.cc)
