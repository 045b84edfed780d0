// The socket to halolesson. process.py has the other end.
#include "checker.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static struct {
    char what[32], call[40];
    int64_t site, caller, decisions, arguments[ARGUMENTS], bytes;
} question;

static int checker(void) {
    const char *number = getenv("HALOLESSON_SOCKET");
    if (!number)
        _exit(1);
    return (int)strtol(number, NULL, 10);
}

static void write_all(const void *data, size_t bytes) {
    if (bytes && send(checker(), data, bytes, 0) != (ssize_t)bytes)
        _exit(1);
}

void read_answer(void *data, size_t bytes) {
    // Read-only memory should crash the program, where recv alone would only fail.
    if (bytes && recv(checker(), memset(data, 0, bytes), bytes, MSG_WAITALL) != (ssize_t)bytes)
        _exit(1);
}

void enter(const char *call, const void *site) {
    report_touches();
    snprintf(question.call, sizeof question.call, "%s", call);
    question.site = ID(site);
    question.caller = ID(caller());
}

int64_t ask(const char *what, const int64_t arguments[ARGUMENTS], const void *data, size_t bytes) {
    probe(data, bytes);
    snprintf(question.what, sizeof question.what, "%s", what);
    memcpy(question.arguments, arguments, sizeof question.arguments);
    question.decisions = (int64_t)decisions;
    question.bytes = (int64_t)bytes;
    write_all(&question, sizeof question);
    write_all(data, bytes);
    int64_t answer;
    read_answer(&answer, sizeof answer);
    return answer;
}

void refuse(const char *text) {
    ASK_WITH(text, strlen(text), "refuse", 0);
    _exit(1);
}
