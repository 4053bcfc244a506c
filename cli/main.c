#include <stdio.h>
const char *sair_version(void);
int main(void) { return puts(sair_version()) < 0; }
