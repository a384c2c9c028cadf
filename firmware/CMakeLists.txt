# The shelf's firmware. Its portable core is also built for this machine, to be tested.
set(core shelf/bbu.cc shelf/module.cc shelf/psu.cc shelf/server.cc)
cnuas_library(firmware SOURCES ${core} TESTS shelf/firmware_test.cc)
# Never built: it gives clang-tidy a command for the board's file.
add_library(firmware_board OBJECT EXCLUDE_FROM_ALL shelf/board.cc)

find_program(CORTEX_M_COMPILER arm-none-eabi-g++)
if(NOT CORTEX_M_COMPILER)
  message(STATUS "arm-none-eabi-g++ is missing, so the shelf's firmware is left out")
  return()
endif()

set(folder ${PROJECT_BINARY_DIR}/lib/cnuas/firmware)
file(GLOB headers CONFIGURE_DEPENDS shelf/*.h ../src/manage/modbus/rtu.h ../src/manage/shelf/backplane.h
     ../src/manage/shelf/orv3.h)
foreach(name IN ITEMS Wire.cs board.repl)
  configure_file(renode/${name} ${folder}/${name} COPYONLY)
endforeach()
add_custom_command(OUTPUT ${folder}/shelf.elf
  COMMAND ${CORTEX_M_COMPILER} -std=c++20 -mcpu=cortex-m3 -mthumb -O2 -g -ffreestanding -fno-exceptions
          -fno-rtti -Wall -Wextra -Werror -I ${PROJECT_SOURCE_DIR}/src -nostdlib -T shelf/board.ld
          -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. ${core} shelf/board.cc -lgcc -o ${folder}/shelf.elf
  DEPENDS ${core} ${headers} shelf/board.cc shelf/board.ld
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Building the shelf's firmware")
add_custom_target(shelf_firmware ALL DEPENDS ${folder}/shelf.elf)
add_dependencies(management shelf_firmware)
