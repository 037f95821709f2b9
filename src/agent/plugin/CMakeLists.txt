aliquot_component(agent_plugin aliquot_agent_cdi aliquot_agent_kubelet aliquot_agent_publisher
                  aliquot_agent_store aliquot_census)
# It waits for the kubelet and the API server, and computes next to nothing.
target_compile_options(aliquot_agent_plugin PRIVATE -O0)
