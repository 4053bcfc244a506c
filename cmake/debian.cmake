# CPack runs this on the staged tree, to bring it in line with Debian's policy before it becomes the .deb.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
execute_process(COMMAND python3 ${CMAKE_CURRENT_LIST_DIR}/../tools/notices.py ${CPACK_SAIR_LINKER_INPUTS}
                OUTPUT_FILE ${share}/doc/sair/copyright COMMAND_ERROR_IS_FATAL ANY)
file(CHMOD ${share}/doc/sair/copyright PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
file(COPY_FILE ${share}/doc/sair/CHANGELOG.md ${share}/doc/sair/changelog)
execute_process(COMMAND gzip -9 --no-name ${share}/man/man1/sair.1 ${share}/doc/sair/changelog COMMAND_ERROR_IS_FATAL ANY)
# Debian's zsh looks in site-functions only under /usr/local.
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
