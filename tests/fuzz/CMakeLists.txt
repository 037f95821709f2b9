aliquot_unit_test(fuzz aliquot_agent_plugin aliquot_cli aliquot_scheduler)
if(TARGET fuzz_test)
  # guided/main.cc is here so that the compiler and the linter see it without `make fuzz`.
  target_sources(fuzz_test PRIVATE annotation_parsers.cc check.cc document_parsers.cc
                 guided/main.cc node_parsers.cc)
  target_compile_definitions(fuzz_test PRIVATE FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")
endif()
