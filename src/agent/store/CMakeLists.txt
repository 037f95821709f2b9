find_package(OpenSSL REQUIRED)

aliquot_component(agent_store aliquot_agent_base aliquot_kube OpenSSL::Crypto)
# It waits for the disk, and computes next to nothing.
target_compile_options(aliquot_agent_store PRIVATE -O0)
