# Makes these C functions all that a shared library or a module exports.
function(ferrule_export_only target)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/${target}_exports)
  if(WIN32)
    list(JOIN ARGN "\n" names)
    file(CONFIGURE OUTPUT ${file}.def CONTENT "EXPORTS\n${names}\n")
    target_sources(${target} PRIVATE ${file}.def)
  elseif(APPLE)
    list(JOIN ARGN "\n_" names)
    file(CONFIGURE OUTPUT ${file}.txt CONTENT "_${names}\n")
    target_link_options(${target} PRIVATE LINKER:-exported_symbols_list,${file}.txt LINKER:-dead_strip)
  else()
    file(CONFIGURE OUTPUT ${file}.map CONTENT "{ global: ${ARGN}; local: *; };\n")
    target_link_options(${target} PRIVATE LINKER:--version-script=${file}.map LINKER:--gc-sections)
  endif()
endfunction()

# Builds the sources into ferrule-NAME.so, or .dll, as the target ferrule_NAME. The plug-in takes the little that it needs
# of the static library and keeps that to itself, so it serves any program, however that one links ferrule.
function(ferrule_add_plugin name)
  add_library(ferrule_${name} MODULE ${ARGN})
  set_target_properties(ferrule_${name} PROPERTIES PREFIX "" OUTPUT_NAME ferrule-${name} CXX_VISIBILITY_PRESET hidden)
  target_link_libraries(ferrule_${name} PRIVATE ferrule::static)
  ferrule_export_only(ferrule_${name} ferrule_plugin ferrule_plugin_version)
  # The other systems' linkers insist on that anyway.
  if(NOT WIN32 AND NOT APPLE)
    target_link_options(ferrule_${name} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()
