# A managed lab's power shelves and BMCs, and what its blades draw.
cnuas_library(lab_power
  SOURCES blade_power.cc boards.cc management.cc rack_power.cc
  USES cnuas_lab_blades cnuas_board)
