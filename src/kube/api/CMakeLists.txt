find_package(CURL 7.80 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(Threads REQUIRED)

aliquot_component(kube_api aliquot_kube CURL::libcurl OpenSSL::Crypto Threads::Threads)
