# For `cnuas serve` and the BMCs' Redfish, each of which says so if it is left out. firmware/bmc builds this too.
find_library(MICROHTTPD microhttpd)
if(MICROHTTPD)
  cnuas_library(http SOURCES server.cc USES cnuas_os ${MICROHTTPD} Threads::Threads)
  target_compile_options(cnuas_http PRIVATE ${QUICK_OG})
endif()
