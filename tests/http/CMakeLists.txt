add_executable(http_probe probe.cc)
target_link_libraries(http_probe PRIVATE aliquot_http)
target_compile_options(http_probe PRIVATE -O0)
aliquot_test_program(http_probe)
