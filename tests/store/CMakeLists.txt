# One file that doctor's tests load as both the driver and CUPTI.
add_library(doctor_machine MODULE doctor_machine.c)
set_target_properties(doctor_machine PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
