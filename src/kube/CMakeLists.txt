find_package(nlohmann_json REQUIRED)

# These are linked statically, since the command is copied to machines that lack them.
aliquot_component(kube aliquot_core aliquot_placement nlohmann_json::nlohmann_json
                  libyaml-cpp.a libboost_json.a libboost_container.a)

add_subdirectory(api)
