find_package(nlohmann_json REQUIRED)

aliquot_grpc_library(aliquot_noderpc noderpc.proto)
aliquot_component(agent_monitor aliquot_agent_base aliquot_agent_cards aliquot_census
                  aliquot_http aliquot_metrics aliquot_noderpc nlohmann_json::nlohmann_json)
# Optimising gRPC's and nlohmann's headers takes long, and a scrape runs neither.
set_source_files_properties(info_service.cc usage_json.cc PROPERTIES COMPILE_OPTIONS -O0)
