aliquot_component(agent_cdi aliquot_agent_cards fmt::fmt-header-only)
# It lists a few folders every ten seconds.
target_compile_options(aliquot_agent_cdi PRIVATE -O0)
