find_package(nlohmann_json REQUIRED)

# yaml-cpp is linked statically, since the command is copied to machines that lack it.
aliquot_component(kube aliquot_placement nlohmann_json::nlohmann_json libyaml-cpp.a)

add_subdirectory(api)
