cnuas_part(facility SOURCES facility_bridge.cc facility_main.cc
  USES cnuas_facility cnuas_lab_control cnuas_modbus_master cnuas_readings)
target_compile_options(cnuas-facility PRIVATE ${QUICK_OG})
