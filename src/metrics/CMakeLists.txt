set(ALIQUOT_REVISION unknown CACHE STRING "The commit that hami_build_info names")
set(ALIQUOT_BUILD_DATE unknown CACHE STRING "The date that hami_build_info names")

aliquot_component(metrics)
set_source_files_properties(build_info.cc PROPERTIES COMPILE_DEFINITIONS
  "ALIQUOT_VERSION=\"${PROJECT_VERSION}\";ALIQUOT_REVISION=\"${ALIQUOT_REVISION}\";ALIQUOT_BUILD_DATE=\"${ALIQUOT_BUILD_DATE}\"")
