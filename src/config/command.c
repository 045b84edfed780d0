// The command line: flags, at most one config file, and key=value overrides.
#include "config/keys.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef enum {
    FLAG_HELP,
    FLAG_VERSION,
    FLAG_JSON,
    FLAG_QUIET,
    FLAG_CHECK,
    FLAG_TUNE,
    FLAG_LINKS,
    FLAG_RANKS
} Flag;

static const char *const flag_names[] = {"help", "version", "json",  "quiet", "check",
                                         "tune", "links",   "ranks", NULL};

#define REFUSE(error, ...) error_set(error, STATUS_BAD_INPUT, "command line: " __VA_ARGS__)

// What stands before the first `=`, if anything does.
static Phrase name_of(const char *argument) {
    Phrase name = text_format("%.*s", (int)strcspn(argument, "="), argument);
    return text_format("%s", text_trim(name.text));
}

static bool is_key(const char *name) {
    return config_find_key(name) != KEY_COUNT;
}

static bool is_file(const char *path) {
    return access(path, F_OK) == 0;
}

// A file may have `=` in its path, as in ranks=8/input.cfg.
static bool is_override(const char *argument) {
    const Phrase name = name_of(argument);
    return *argument != '-' && strchr(argument, '=') &&
           (is_key(name.text) || !(is_file(argument) || strchr(name.text, '/')));
}

static int flag_of(const char *argument) {
    if (!strcmp(argument, "-h"))
        return FLAG_HELP;
    return strncmp(argument, "--", 2) ? -1 : text_find(name_of(argument + 2).text, flag_names);
}

static bool refuse_flag(const char *argument, Error *error) {
    const Phrase name = name_of(argument + strspn(argument, "-")), shown = text_shown(argument);
    if (is_key(name.text))
        return REFUSE(error, "unknown flag '%s'; a key takes no dashes: write %s=VALUE", shown.text,
                      name.text);
    if (!strcmp(name.text, "np") || !strcmp(name.text, "n"))
        return REFUSE(error, "unknown flag '%s'; it goes to the launcher: mpirun -np 8 haloapp",
                      shown.text);
    const int meant = text_nearest(name.text, flag_names);
    if (meant >= 0)
        return REFUSE(error, "unknown flag '%s'; did you mean '--%s'?", shown.text,
                      flag_names[meant]);
    return REFUSE(error, "unknown flag '%s'; haloapp --help lists the flags", shown.text);
}

static bool read_ranks(Command *command, const char *value, Error *error) {
    char *end = NULL;
    const long long ranks = strtoll(value, &end, 10);
    if (*end || ranks < 1 || ranks > MAX_RANKS)
        return REFUSE(error, "--ranks: '%s' is not a rank count; use 1 to %s",
                      text_shown(value).text, text_count(MAX_RANKS).text);
    if (command->check_ranks && command->check_ranks != ranks)
        return REFUSE(error, "--ranks is given twice with different values; keep one");
    command->check_ranks = (int)ranks;
    return true;
}

// Moves `index` past the flag's value, if it takes one.
static bool read_flag(Command *command, int argc, char **argv, int *index, Error *error) {
    const char *argument = argv[*index], *equals = strchr(argument, '=');
    const int flag = flag_of(argument);
    if (flag < 0)
        return refuse_flag(argument, error);
    if (flag == FLAG_RANKS)
        return read_ranks(command,
                          equals            ? equals + 1
                          : ++*index < argc ? argv[*index]
                                            : "",
                          error);
    if (equals)
        return REFUSE(error, "--%s takes no value; remove '%s'", flag_names[flag],
                      text_shown(equals).text);
    command->json |= flag == FLAG_JSON;
    command->quiet |= flag == FLAG_QUIET;
    if (flag != FLAG_CHECK && flag != FLAG_TUNE && flag != FLAG_LINKS)
        return true;
    const Action action = flag == FLAG_CHECK  ? ACTION_CHECK
                          : flag == FLAG_TUNE ? ACTION_TUNE
                                              : ACTION_LINKS;
    if (command->action != ACTION_RUN && command->action != action)
        return REFUSE(error, "--check, --tune and --links are separate jobs; use one at a time");
    command->action = action;
    return true;
}

// The shell cuts `grid=64 64 64` and `steps = 10` into pieces that look like file names.
static bool is_piece_of_setting(const char *argument, const char *previous) {
    if (is_file(argument))
        return false;
    return is_key(argument) || *argument == '=' ||
           (is_override(previous) && !strpbrk(argument, "./"));
}

static bool read_flags(Command *command, int argc, char **argv, const char **file, Error *error) {
    for (int index = 1; index < argc; index++) {
        const char *argument = argv[index];
        if (*argument == '-') {
            if (!read_flag(command, argc, argv, &index, error))
                return false;
        } else if (!*argument) {
            return REFUSE(error, "argument %d is empty; is a shell variable unset?", index);
        } else if (*argument != '=' && is_override(argument)) {
            continue;
        } else if (is_piece_of_setting(argument, index > 1 ? argv[index - 1] : "")) {
            return REFUSE(error,
                          "'%s' is neither a file nor key=value; write a setting without blanks, "
                          "as in grid=64,64,64",
                          text_shown(argument).text);
        } else if (*file) {
            return REFUSE(error, "two config files, '%s' and '%s'; give one, then any key=value",
                          text_shown(*file).text, text_shown(argument).text);
        } else {
            *file = argument;
        }
    }
    if (command->check_ranks && command->action != ACTION_CHECK)
        return REFUSE(error, "--ranks goes with --check; to run on %d ranks, use mpirun -np %d",
                      command->check_ranks, command->check_ranks);
    return true;
}

bool command_parse(int argc, char **argv, Command *command, Error *error) {
    memset(command, 0, sizeof *command);
    Config *config = &command->config;
    *config = config_defaults();
    for (int index = 1; index < argc; index++) {
        const int flag = flag_of(argv[index]);
        if (flag == FLAG_HELP || flag == FLAG_VERSION) {
            command->action = flag == FLAG_HELP ? ACTION_HELP : ACTION_VERSION;
            return true;
        }
    }
    const char *file = NULL;
    if (!read_flags(command, argc, argv, &file, error) ||
        (file && !config_read_file(config, file, error)))
        return false;
    for (int index = 1; index < argc; index++)
        if (is_override(argv[index]) &&
            !config_assign(config, name_of(argv[index]).text, strchr(argv[index], '=') + 1,
                           ORIGIN_COMMAND_LINE, error))
            return false;
    Config checked = *config;
    if (command->action == ACTION_LINKS) // its time limit needs no field to restart from
        checked.time_limit = 0;
    return config_validate(&checked, error);
}

void command_print_help(FILE *out) {
    fputs("Usage: [mpirun -np N] haloapp [FILE] [key=value ...] [flags]\n"
          "\n"
          "Runs a 3-D stencil with its halo exchange overlapped, and reports how well\n"
          "the overlap worked. FILE holds one 'key = value' a line; key=value overrides it.\n"
          "\n"
          "Flags:\n"
          "  --check      validate, and print the config, split and sizes; runs nothing\n"
          "  --ranks N    with --check: for N ranks\n"
          "  --tune       time the choices left unset, and write the best to STEM.tuned.cfg\n"
          "  --links      time every pair of hosts, and of ranks on a host; name slow ones\n"
          "  --json       print one JSON object in place of the report\n"
          "  --quiet      no report and no progress; errors still print\n"
          "  --version    version, commit and what was built in\n"
          "  --help, -h   this text\n"
          "\n"
          "Keys, with their defaults. Per axis means x,y,z, or one value for all three.\n",
          out);
    for (Key key = 0; key < KEY_COUNT; key++) {
        const KeySpec *spec = &CONFIG_KEYS[key];
        Phrase setting =
            text_format("%s = %s", spec->name, spec->default_text ? spec->default_text : "(unset)");
        for (const char *line = spec->help; *line; setting.text[0] = '\0') {
            const int length = (int)strcspn(line, "\n");
            fprintf(out, "  %-25s %.*s\n", setting.text, length, line);
            line += length + (line[length] != '\0');
        }
        fprintf(out, "  %-25s   %s\n", "", config_key_range(key).text);
    }
    for (EquationKind equation = 0; equation < EQUATION_COUNT; equation++) {
        if (!EQUATIONS[equation].limit)
            continue;
        fprintf(out, "\nStability limits of %s:", EQUATIONS[equation].parameter);
        for (Stencil stencil = 0; stencil < STENCIL_COUNT; stencil++)
            fprintf(out, "%s %s %.4f", stencil ? "," : "", config_word(KEY_STENCIL, stencil),
                    config_typed_limit(equation, stencil));
    }
    fputs("\nExit status: 0 done or stopped cleanly, 1 failure, 2 bad input, 3 wrong result,\n4 "
          "slow links.\n",
          out);
}
