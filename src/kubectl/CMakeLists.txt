# Apart from `aliquot`, which is copied to machines that have no libcurl.
aliquot_component(kubectl aliquot_kube_api aliquot_scheduler_core aliquot_admission aliquot_core
                  aliquot_manual)
# Amounts are read as `aliquot set` reads them.
target_sources(aliquot_kubectl PRIVATE ../cli/error.cc ../cli/quantities.cc)
add_executable(kubectl-aliquot main.cc)
target_link_libraries(kubectl-aliquot PRIVATE aliquot_kubectl)
target_compile_definitions(kubectl-aliquot PRIVATE ALIQUOT_VERSION="${PROJECT_VERSION}")

# The time goes into the network, the parser and placement.
target_compile_options(aliquot_kubectl PRIVATE -O0)
target_compile_options(kubectl-aliquot PRIVATE -O0)
