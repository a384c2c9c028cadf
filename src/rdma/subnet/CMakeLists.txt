cnuas_library(subnet
  SOURCES
    sa_client.cc
  USES cnuas_nic cnuas_switch)
