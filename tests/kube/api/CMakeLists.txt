add_executable(api_probe probe.cc)
target_link_libraries(api_probe PRIVATE aliquot_kube_api)
target_compile_options(api_probe PRIVATE -O0)
aliquot_test_program(api_probe)
