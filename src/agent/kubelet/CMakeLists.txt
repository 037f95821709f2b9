aliquot_grpc_library(aliquot_kubelet_protocol device_plugin.proto dra_plugin.proto
                     plugin_registration.proto pod_resources.proto)
aliquot_component(agent_kubelet aliquot_agent_base aliquot_kube)
target_link_libraries(aliquot_agent_kubelet PRIVATE aliquot_kubelet_protocol)
# It only passes messages on, and optimising gRPC's templates takes long.
target_compile_options(aliquot_agent_kubelet PRIVATE -O0)
