find_package(CURL REQUIRED)

aliquot_component(report aliquot_http aliquot_kube aliquot_metrics CURL::libcurl)

# The page's files are compiled in.
foreach(ending html css js)
  file(READ assets/page.${ending} ${ending})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS assets/page.${ending})
endforeach()
configure_file(assets.cc.in assets.cc @ONLY)
target_sources(aliquot_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets.cc)
