aliquot_component(tls aliquot_http aliquot_kube_api)
target_compile_options(aliquot_tls PRIVATE -O0)
