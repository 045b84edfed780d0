// How a rank talks to halolesson. The stand-ins move the data at once, in the program's order.
// halolesson keeps what CUDA and MPI guarantee about each call, and never answers a wrong one.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Names the program's call in the questions that follow.
#define CALLER __builtin_return_address(0)
#define ENTER() enter(__func__, CALLER)
void enter(const char *call, const void *site);

enum { ARGUMENTS = 8 };

// `what` names a method of halolesson, and the numbers are its arguments. Returns its answer.
int64_t ask(const char *what, const int64_t arguments[ARGUMENTS], const void *data, size_t bytes);
#define ASK(what, ...) ask(what, (int64_t[ARGUMENTS]){__VA_ARGS__}, NULL, 0)
#define ASK_WITH(data, bytes, what, ...) ask(what, (int64_t[ARGUMENTS]){__VA_ARGS__}, data, bytes)
#define ID(pointer) ((int64_t)(intptr_t)(pointer))

// Reads the bytes that come after some answers.
void read_answer(void *data, size_t bytes);

// Ends the run. The text continues a sentence that begins with the program's call.
_Noreturn void refuse(const char *text);

static inline void require(int condition, const char *otherwise) {
    if (!condition)
        refuse(otherwise);
}

// host.c: from now on, tells halolesson when the program's own code reads or writes these bytes.
void watch(const void *address, size_t bytes);
void touch(const void *site, int writes, const void *address, size_t bytes);
void report_touches(void);

// Where the program called the function of its own that is now running.
const void *caller(void);

// A sum over all that the program has compared. polling.py tells from it whether a loop can end.
extern uint64_t decisions;

// A clock that only has to advance: the simulated clock runs afterwards.
long milliseconds(void);
extern long tick; // between two readings

// memory.c. `probe` ends the run unless the bytes lie within one live buffer or variable.
typedef enum { PAGEABLE, PINNED, DEVICE } Memory;
void *allocate(Memory memory, size_t bytes);
void release(Memory memory, void *address);
void probe(const void *address, size_t bytes);

// Only a large box's field is longer than this, and only its start holds anything.
enum { MOST_MOVED = 16 << 20 };

static inline size_t moved(size_t bytes) {
    return bytes < MOST_MOVED ? bytes : MOST_MOVED;
}
