# Explanations of what went wrong, for `cnuas why`.
cnuas_library(lab_why
  SOURCES diagnosis.cc journal.cc probes.cc
  USES cnuas_lab_blades)
