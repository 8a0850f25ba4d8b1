# llama-cpp-python forces this library on in CMake's cache. It takes much of the build's time, and is never loaded.
# A plain variable outranks the cache.
set(LLAMA_BUILD_COMMON OFF)
