// A text file with a checksum of itself, which shows whether anyone has edited it. Not collective.
#pragma once

#include "io/staged_file.h"

// The text must hold this, in a comment. Writing fills in the digits.
#define SEAL_NAME "seal="
#define BLANK_SEAL SEAL_NAME "0000000000000000"

// The checksum also covers `subject`, which says what the text is about but is not stored.
bool sealed_text_write(const char *path, char *text, const char *subject, Error *error);
bool sealed_text_is_intact(const char *path, const char *subject);

bool file_starts_with(const char *path, const char *opening);

// Prints to memory: after text_stream_close(), `*text` is the caller's to free.
FILE *text_stream_open(char **text);
void text_stream_close(FILE *stream);
