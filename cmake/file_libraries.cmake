# Defines ferrule_file_libraries, with the command's libraries for sounds, pictures and archives. They are optional: a
# build that lacks one refuses its formats by name, and -DFERRULE_WITH_TIFF=OFF and so on leave one out.

set(FERRULE_BUNDLED "" CACHE PATH "The prefix that cmake/bundled installed into, to use in place of the system's libraries")
add_library(ferrule_file_libraries INTERFACE)

# Each entry is a name, a header and a library.
foreach(entry SNDFILE:sndfile.h:sndfile SOXR:soxr.h:soxr WEBP:webp/decode.h:webp TIFF:tiffio.h:tiff
              JPEG:jpeglib.h:jpeg EXIF:libexif/exif-data.h:exif PNG:png.h:png ZIP:zip.h:zip)
  string(REPLACE ":" ";" entry ${entry})
  list(POP_FRONT entry name header library)
  option(FERRULE_WITH_${name} "Let the command use lib${library}, if it is found" ON)
  set(is_used 0)
  if(FERRULE_WITH_${name} AND FERRULE_BUNDLED)
    set(is_used 1)
  elseif(FERRULE_WITH_${name} AND NOT is_static)  # A static program would need all that they depend on in turn.
    find_path(${name}_HEADER_DIR ${header})
    find_library(${name}_LIBRARY_FILE ${library})
    if(${name}_HEADER_DIR AND ${name}_LIBRARY_FILE)
      set(is_used 1)
      target_include_directories(ferrule_file_libraries SYSTEM INTERFACE ${${name}_HEADER_DIR})
      target_link_libraries(ferrule_file_libraries INTERFACE ${${name}_LIBRARY_FILE})
    endif()
  endif()
  if(NOT is_used)
    message(STATUS "The command is built without lib${library}")
  endif()
  target_compile_definitions(ferrule_file_libraries INTERFACE FERRULE_WITH_${name}=${is_used})
endforeach()

if(FERRULE_BUNDLED)
  # Each stands before those that it calls.
  set(archives sndfile FLAC vorbisenc vorbis opus ogg soxr tiff webp jpeg exif png16 zip z)
  list(TRANSFORM archives REPLACE "(.+)" "${FERRULE_BUNDLED}/lib/lib\\1.a")
  target_link_libraries(ferrule_file_libraries INTERFACE ${archives})
  target_include_directories(ferrule_file_libraries SYSTEM INTERFACE ${FERRULE_BUNDLED}/include)
  target_compile_definitions(ferrule_file_libraries INTERFACE ZIP_STATIC)
endif()
