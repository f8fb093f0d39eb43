# Builds the command's libraries for files as static ones, for a package that must run where none is installed.
# scripts/package.sh gives it a toolchain, their unpacked sources in SOURCES, and a prefix to install into.
cmake_minimum_required(VERSION 3.25)
project(bundled LANGUAGES C)
include(ExternalProject)

set(prefix ${CMAKE_INSTALL_PREFIX})
# These sources are older than the compilers that make such warnings errors.
string(APPEND CMAKE_C_FLAGS " -w -Wno-incompatible-pointer-types")
string(APPEND CMAKE_C_FLAGS " -DFLAC__NO_DLL")  # Or libsndfile expects a DLL on Windows.
if(APPLE)  # Or zlib and libpng take it for the classic Mac OS.
  string(APPEND CMAKE_C_FLAGS " -fno-define-target-os-macros")
endif()

# Builds a source package with its own CMake project, after those that it NEEDS.
function(bundle package)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" "NEEDS;OPTIONS")
  list(TRANSFORM _OPTIONS PREPEND -D)
  ExternalProject_Add(${package} SOURCE_DIR ${SOURCES}/${package} DEPENDS ${_NEEDS}
                      LOG_CONFIGURE ON LOG_BUILD ON LOG_INSTALL ON LOG_OUTPUT_ON_FAILURE ON
                      CMAKE_ARGS -DCMAKE_TOOLCHAIN_FILE=${CMAKE_TOOLCHAIN_FILE} -DCMAKE_BUILD_TYPE=MinSizeRel
                                 -DCMAKE_INSTALL_PREFIX=${prefix} -DCMAKE_INSTALL_LIBDIR:PATH=lib -DCMAKE_PREFIX_PATH=${prefix}
                                 -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF
                                 "-DCMAKE_C_FLAGS=${CMAKE_C_FLAGS}" ${_OPTIONS})
endfunction()

# For a package whose own project is missing, or cannot make a static library alone. HEADERS go into include/FOLDER.
function(bundle_by_hand package)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "LIBRARY;FOLDER;EXCEPT" "FILES;HEADERS;INCLUDES;DEFINITIONS")
  foreach(list _FILES _HEADERS _INCLUDES)
    list(TRANSFORM ${list} PREPEND ${SOURCES}/${package}/)
  endforeach()
  file(GLOB files ${_FILES})
  file(GLOB headers ${_HEADERS})
  if(_EXCEPT)
    list(FILTER files EXCLUDE REGEX ${_EXCEPT})
  endif()
  add_library(${package} STATIC ${files})
  set_target_properties(${package} PROPERTIES OUTPUT_NAME ${_LIBRARY} ARCHIVE_OUTPUT_DIRECTORY ${prefix}/lib
                                              POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${package} PRIVATE ${_INCLUDES} ${PROJECT_BINARY_DIR})
  target_compile_definitions(${package} PRIVATE ${_DEFINITIONS})
  target_compile_options(${package} PRIVATE -O2)
  file(COPY ${headers} DESTINATION ${prefix}/include/${_FOLDER})
endfunction()

bundle_by_hand(zlib LIBRARY z FILES *.c EXCEPT "/gz[a-z]+\\.c$" HEADERS zlib.h zconf.h)
bundle(libzip NEEDS zlib
       OPTIONS BUILD_TOOLS=OFF BUILD_REGRESS=OFF BUILD_EXAMPLES=OFF BUILD_DOC=OFF ENABLE_BZIP2=OFF ENABLE_LZMA=OFF
               ENABLE_COMMONCRYPTO=OFF ENABLE_GNUTLS=OFF ENABLE_MBEDTLS=OFF ENABLE_OPENSSL=OFF ENABLE_WINDOWS_CRYPTO=OFF)

# Pictures. libexif's sources expect these two headers of its configure script, but nothing that is in the first.
file(CONFIGURE OUTPUT config.h CONTENT "")
file(CONFIGURE OUTPUT ${prefix}/include/libexif/_stdint.h CONTENT "#include <stdint.h>\n")
bundle_by_hand(libexif LIBRARY exif FILES libexif/*.c libexif/*/*.c HEADERS libexif/exif-*.h FOLDER libexif INCLUDES .
               DEFINITIONS GETTEXT_PACKAGE="libexif" NO_VERBOSE_TAG_STRINGS)
target_include_directories(libexif PRIVATE ${prefix}/include)
bundle_by_hand(libwebp LIBRARY webp FILES src/dec/*.c src/dsp/*.c src/utils/*.c EXCEPT "enc|cost|ssim"
               HEADERS src/webp/decode.h src/webp/types.h FOLDER webp INCLUDES .)
bundle(libjpeg-turbo OPTIONS ENABLE_SHARED=OFF WITH_TURBOJPEG=OFF WITH_SIMD=OFF)
bundle(libpng1.6 NEEDS zlib OPTIONS PNG_SHARED=OFF PNG_EXECUTABLES=OFF PNG_TESTS=OFF PNG_HARDWARE_OPTIMIZATIONS=OFF AWK=OFF)
bundle(tiff NEEDS zlib libjpeg-turbo
       OPTIONS tiff-tools=OFF tiff-tests=OFF tiff-contrib=OFF tiff-docs=OFF cxx=OFF webp=OFF)

# Sounds. libsndfile takes its four codecs together or not at all.
bundle(libogg OPTIONS INSTALL_DOCS=OFF)
bundle(libvorbis NEEDS libogg)
bundle(flac NEEDS libogg
       OPTIONS BUILD_CXXLIBS=OFF BUILD_PROGRAMS=OFF BUILD_EXAMPLES=OFF BUILD_DOCS=OFF INSTALL_MANPAGES=OFF WITH_ASM=OFF
               WITH_FORTIFY_SOURCE=OFF WITH_STACK_PROTECTOR=OFF)
bundle_by_hand(opus LIBRARY opus FILES src/*.c celt/*.c silk/*.c silk/float/*.c EXCEPT "demo|compare"
               HEADERS include/*.h FOLDER opus INCLUDES include celt silk silk/float
               DEFINITIONS OPUS_BUILD OPUS_EXPORT= VAR_ARRAYS HAVE_LRINTF)
bundle(libsndfile NEEDS libvorbis flac opus
       OPTIONS BUILD_PROGRAMS=OFF BUILD_EXAMPLES=OFF ENABLE_MPEG=OFF ENABLE_CPACK=OFF INSTALL_MANPAGES=OFF)
bundle(libsoxr OPTIONS BUILD_TESTS=OFF WITH_OPENMP=OFF WITH_LSR_BINDINGS=OFF)
