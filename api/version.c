const char *sair_version(void) { return SAIR_VERSION; }
