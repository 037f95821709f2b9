aliquot_unit_test(cards aliquot_agent_cards)

add_executable(cards_rig rig.cc)
target_link_libraries(cards_rig PRIVATE aliquot_agent_publisher)
target_compile_options(cards_rig PRIVATE -O0)
aliquot_test_program(cards_rig)
