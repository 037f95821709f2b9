aliquot_component(agent_dra aliquot_agent_plugin)
# It waits for the kubelet and the API server, and computes next to nothing.
target_compile_options(aliquot_agent_dra PRIVATE -O0)
