find_package(OpenSSL REQUIRED COMPONENTS Crypto)

add_subdirectory(formats)
add_subdirectory(network)
add_subdirectory(training)
add_subdirectory(scenario)
add_subdirectory(report)
add_subdirectory(timing)
add_subdirectory(facility)
