cnuas_library(lab_running SOURCES lab.cc USES cnuas_lab_why cnuas_lab_power)
