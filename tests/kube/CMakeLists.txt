aliquot_unit_test(kube aliquot_kube)
add_subdirectory(api)
