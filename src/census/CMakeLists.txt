find_package(fmt REQUIRED)

aliquot_component(census aliquot_identity aliquot_parking fmt::fmt-header-only)
