// Counts the words of a made-up text. The tutorial finds what makes it slow.
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LENGTH = 8000, PAGES = 2000 };

static void write_page(char *text, unsigned seed) {
  for (size_t i = 0; i < LENGTH; i++) {
    seed = seed * 1664525 + 1013904223;
    text[i] = "Etaoin Shrdlu cm"[seed >> 28];
  }
  text[LENGTH] = '\0';
}

static void to_lower(char *text) {
  for (size_t i = 0; i < strlen(text); i++)
    text[i] = tolower(text[i]);
}

static long count_words(const char *text) {
  long words = 0;
  for (const char *at = text; *at; at++)
    words += *at != ' ' && (at == text || at[-1] == ' ');
  return words;
}

int main(void) {
  char *text = malloc(LENGTH + 1);
  long words = 0;
  for (unsigned page = 0; page < PAGES; page++) {
    write_page(text, page);
    to_lower(text);
    words += count_words(text);
  }
  printf("%ld words\n", words);
  free(text);
}
