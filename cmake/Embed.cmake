# embed_text(TARGET SYMBOL FILE) compiles FILE into TARGET as `const char SYMBOL[]`, ending in NUL.
function(embed_text target symbol file)
  get_filename_component(file ${file} ABSOLUTE)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/embedded/${symbol}.c)
  add_custom_command(OUTPUT ${generated} DEPENDS ${file} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMAND ${CMAKE_COMMAND} -Dsymbol=${symbol} -Dfile=${file} -Dgenerated=${generated}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    VERBATIM)
  target_sources(${target} PRIVATE ${generated})
endfunction()

if(CMAKE_SCRIPT_MODE_FILE)
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
  file(WRITE ${generated} "const char ${symbol}[] = {${bytes} 0};\n")
endif()
