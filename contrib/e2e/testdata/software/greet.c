// A program and its library. With GREETING, that reads what it says from a path that is compiled in.
#include <stdio.h>

int greet(void);

#ifdef LIBRARY
int greet(void) {
  char line[100] = "hello from a prefix\n";
#ifdef GREETING
  FILE *file = fopen(GREETING, "r");
  if (!file || !fgets(line, sizeof line, file)) return 1;
#endif
  return fputs(line, stdout) < 0;
}
#else
int main(void) { return greet(); }
#endif
