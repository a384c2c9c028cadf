find_program(NPM npm)
if(NOT NPM)
  return()
endif()

# The tools, which `./dev lint` uses too.
set(modules ${CMAKE_CURRENT_SOURCE_DIR}/node_modules)
add_custom_command(OUTPUT ${modules}/.package-lock.json
  COMMAND ${NPM} ci --loglevel=error
  DEPENDS package.json package-lock.json
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Installing the web UI's tools")
add_custom_target(web_tools DEPENDS ${modules}/.package-lock.json)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
set(site ${PROJECT_BINARY_DIR}/lib/cnuas/web)
add_custom_command(OUTPUT ${site}/app.js ${site}/app.css ${site}/viewer.js ${site}/index.html
  COMMAND ${modules}/.bin/esbuild app=src/main.tsx viewer=src/campus/viewer.ts --bundle --minify
          --format=esm --target=es2022 --log-level=warning --outdir=${site}
  COMMAND ${CMAKE_COMMAND} -E copy src/index.html ${site}
  # Preact is part of app.js and three.js of viewer.js, and their licences ask to go with them.
  COMMAND ${CMAKE_COMMAND} -E copy ${modules}/preact/LICENSE ${site}/LICENSE.preact
  COMMAND ${CMAKE_COMMAND} -E copy ${modules}/three/LICENSE ${site}/LICENSE.three
  DEPENDS ${sources} tsconfig.json package-lock.json
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  COMMENT "Bundling the web UI")
add_custom_target(web DEPENDS ${site}/app.js)
add_dependencies(web web_tools)
