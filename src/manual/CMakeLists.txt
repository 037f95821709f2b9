aliquot_component(manual)
target_compile_options(aliquot_manual PRIVATE -O0)
target_compile_definitions(aliquot_manual PRIVATE ALIQUOT_VERSION="${PROJECT_VERSION}")
