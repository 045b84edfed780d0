// Values and their combinations, as the command line gives them.
#include "config_support.h"

#include "config/keys.h"

static void defaults_are_the_documented_ones(void **state) {
    (void)state;
    const Config config = command_of("").config;
    assert_true(config.grid[0] == 256 && config.grid[1] == 256 && config.grid[2] == 256);
    assert_true(config.alpha == 0.1 && config.steps == 100 && config.warmup == 5);
    assert_true(config.seed == 1 && config.variables == 1 && config.fuse == 1 && config.work == 1);
    assert_true(config.analyze && config.verify && config.write_fields && !config.loopback);
    assert_true(config.peer_timeout == 120 && config.halo_depth == 0);
    assert_string_equal(config.output, "haloapp.h5");
    for (Key key = 0; key < KEY_COUNT; key++)
        assert_false(config_is_set(&config, key));
}

static void words_reach_their_enums(void **state) {
    (void)state;
    const Config config =
        command_of("placement=shuffle|stencil=box27|precision=single|initial=random|backend=cuda|"
                   "transport=nccl|cuda_aware=off|schedule=serial|priority=inverted|graph=on|"
                   "launch_first=bulk|restart=auto|boundary=neumann,periodic,dirichlet")
            .config;
    assert_true(config.placement == PLACEMENT_SHUFFLE && config.stencil == STENCIL_BOX27);
    assert_true(config.precision == PRECISION_SINGLE && config.initial == INITIAL_RANDOM);
    assert_true(config.backend == BACKEND_CUDA && config.transport == TRANSPORT_NCCL);
    assert_true(config.cuda_aware == CHOICE_OFF && config.graph == CHOICE_ON);
    assert_true(config.schedule == SCHEDULE_SERIAL && config.priority == PRIORITY_INVERTED);
    assert_true(config.launch_first == FIRST_BULK && config.restart == RESTART_AUTO);
    assert_true(config.boundary[0] == BOUNDARY_NEUMANN && config.boundary[2] == BOUNDARY_DIRICHLET);
}

static void each_spelling_gives_the_right_value(void **state) {
    (void)state;
    static const char *const cases[][3] = {
        {"grid", "128", "128,128,128"},
        {"grid", "12 10\t8", "12,10,8"},
        {"grid", "12x10X8", "12,10,8"},
        {"grid", "12 x 10 x 8", "12,10,8"},
        {"grid", "12\u00D710\u00D78", "12,10,8"},
        {"grid", "12, 10 ,8", "12,10,8"},
        {"grid", "[12, 10, 8]", "12,10,8"},
        {"grid", "\"12\u00A010\u00A08\"", "12,10,8"},
        {"grid", "1,128,128", "1,128,128"},
        {"grid", "064,064,064", "64,64,64"},
        {"grid", "1e2 1e7 1", "100,10000000,1"},
        {"process_grid", "0x2x0", "0,2,0"},
        {"Process-Grid", "AUTO", "auto"},
        {"process_grid", "2 auto 1", "2,0,1"},
        {"boundary", "Neumann", "neumann"},
        {"boundary", "['periodic', 'neumann', 'neumann']", "periodic,neumann,neumann"},
        {"steps", "1e3", "1000"},
        {"steps", "1.5E+3", "1500"},
        {"steps", "100.0", "100"},
        {"steps", "+010", "10"},
        {"steps", "1e9", "1000000000"},
        {"seed", "9223372036854775807", "9223372036854775807"},
        {"seed", "9007199254740993", "9007199254740993"},
        {"alpha", "1.0d-1", "0.1"},
        {"alpha", "0,125", "0.125"},
        {"alpha", ".05", "0.05"},
        {"alpha", "1,5e\u22122", "0.015"},
        {"alpha", "0.16666666666666666", "0.16666666666666666"},
        {"link_latency_us", "-0", "0"},
        {"link_latency_us", "off", "0"},
        {"time_limit", "01:02:03", "3723"},
        {"time_limit", "48:00:00", "172800"},
        {"time_limit", "1-00:00:01", "86401"},
        {"time_limit", "0.5", "0.5"},
        {"halo_depth", "auto", "auto"},
        {"loopback", "TRUE", "on"},
        {"loopback", "yes", "on"},
        {"loopback", "1", "on"},
        {"verify", "No", "off"},
        {"graph", "false", "off"},
        {"cuda_aware", "1", "on"},
        {"stencil", "\u201CSTAR13\u201D", "star13"},
        {"output", "NONE", "none"},
        {"output", "off", "none"},
        {"output", "./none", "./none"},
        {"output", "My Run\u00A0#1;.H5", "My Run\u00A0#1;.H5"},
        {"output", "'it''s.h5'", "it's.h5"},
        {"output", "voil\u00E0", "voil\u00E0"},
        {"initial", "C:/a.h5:/group/u", "C:/a.h5:/group/u"},
        {"restart", "Auto", "auto"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        Config config = config_defaults();
        Error error;
        if (!config_set(&config, cases[i][0], cases[i][1], &error))
            fail_msg("%s", error.text);
        const Key key = config_find_key(cases[i][0]);
        assert_true(key != KEY_COUNT && config_is_set(&config, key));
        const Value value = config_value(&config, key);
        assert_string_equal(value.text, cases[i][2]);
    }
}

static const char *const REFUSALS[][2] = {
    {"grid=1,024", "thousands separator"},
    {"grid=1.024", "thousands separator"},
    {"grid=1 024", "thousands separator"},
    {"grid=1,024,512", "thousands separator"},
    {"grid=1,000,000", "thousands separator"},
    {"grid=1,280", "thousands separator"},
    {"steps=1,000", "thousands separator"},
    {"steps=10.000", "thousands separator"},
    {"steps=10 000", "thousands separator"},
    {"time_limit=3,600", "thousands separator"},
    {"grid=128,128", "has 2 values"},
    {"grid=8 8 8 8", "has 4 values"},
    {"grid=8 8 8 cells", "trailing text"},
    {"grid=8,,8", "separator with no value"},
    {"grid=8,8,8,", "separator with no value"},
    {"grid=[]", "separator with no value"},
    {"grid=0x80", "hexadecimal"},
    {"grid=0", "out of range; use 1 to 10,000,000"},
    {"grid=8,8,10000001", "out of range"},
    {"grid=1e7", "overflow"},
    {"grid=1e7,1e7,100|variables=2", "overflow"},
    {"grid_per_rank=1e7", "grid_per_rank: cells x variables"},
    {"steps=1000000001", "0 to 1,000,000,000"},
    {"steps=-1", "out of range"},
    {"steps=1e999", "out of range"},
    {"steps=2.5", "not a whole number"},
    {"steps=10k", "trailing text"},
    {"steps=10 steps", "'steps' trails the value"},
    {"steps=10;", "';' trails the value"},
    {"alpha=1/8", "'1/8' is a fraction"},
    {"grid=64;32;16", "write x,y,z"},
    {"steps=", "steps: the value is empty"},
    {"output=''", "output: the value is empty"},
    {"steps=\"10", "unmatched quote"},
    {"seed=9223372036854775808", "out of range"},
    {"seed=1e17", "write out its digits"},
    {"variables=65", "1 to 64"},
    {"variables=4294967297", "1 to 64"},
    {"fuse=5", "1 to 4"},
    {"halo_depth=0", "auto, or 1 to 16"},
    {"work=1001", "1 to 1,000"},
    {"alpha=nan", "not a number"},
    {"alpha=inf", "not a number"},
    {"alpha=0x1p-4", "trailing text"},
    {"alpha=0", "above 0"},
    {"alpha=0.17", "stability limit of star7, 0.166666667; use at most 0.1666"},
    {"alpha=0.11|stencil=star25", "use at most 0.1025"},
    {"time_limit=10:00", "ambiguous"},
    {"time_limit=00:60:00", "HH:MM:SS"},
    {"stencil=start7", "did you mean 'star7'?"},
    {"boundary=periodic,nuemann,neumann", "did you mean 'neumann'?"},
    {"backend=gpu", "did you mean 'cuda'?"},
    {"initial=gauss", "did you mean 'gaussian'?"},
    {"verify=maybe", "use off or on"},
    {"initial=volume.h5", "both a file and a dataset"},
    {"restart=yes", "use none, auto or FILE"},
    {"output=a\nb", "'a\\x0Ab' holds a line break"},
    {"stpes=1", "unknown key 'stpes'; did you mean 'steps'?"},
    {"latency=1", "did you mean 'link_latency_us'?"},
    {"nx=8", "did you mean 'grid'?"},
    {"ranks=8", "mpirun -np"},
    {"colour=red", "--help lists the keys"},
    {"steps=1|steps=2", "given twice"},
    {"grid=8|grid_per_rank=8", "grid is also set"},
    {"fuse=2|stencil=star13|halo_depth=3", "at least 4"},
    {"graph=on|transport=mpi", "graph: transport = mpi needs the host"},
    {"graph=on|transport=staged", "needs the host"},
    {"backend=cpu|transport=ipc", "needs a GPU"},
    {"backend=cpu|transport=nccl", "needs a GPU"},
    {"backend=cpu|graph=on", "needs a GPU"},
    {"link_latency_us=5|transport=ipc", "link_latency_us: "},
    {"link_bandwidth_gbs=5|transport=nccl", "link_bandwidth_gbs: "},
    {"link_latency_us=5|graph=on", "graph = on"},
    {"snapshot_every=5|output=none", "snapshot_every: output = none"},
    {"time_limit=5|write_fields=off", "time_limit: write_fields = off"},
    {"restart=auto|output=none", "restart: "},
};

static void each_refusal_names_its_cause(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT(REFUSALS); i++) {
        Command command;
        Error error;
        const bool ok = parse_arguments(REFUSALS[i][0], &command, &error);
        assert_refused(REFUSALS[i][0], ok, &error, REFUSALS[i][1]);
        assert_memory_equal(error.text, "command line: ", strlen("command line: "));
    }
}

static void the_alpha_that_a_refusal_offers_is_stable(void **state) {
    (void)state;
    Config config = config_defaults();
    Error error;
    for (config.stencil = 0; config.stencil < STENCIL_COUNT; config.stencil++) {
        config.alpha = config_typed_limit(config.equation, config.stencil);
        assert_true(config_validate(&config, &error));
        config.alpha += 1e-4;
        assert_false(config_validate(&config, &error));
    }
}

static void no_two_outputs_have_one_stem(void **state) {
    (void)state;
    static const char *const cases[][2] = {{"a.b.h5", "a.b"},
                                           {"a.b", "a.b.files"},
                                           {"a.b.files.h5", "a.b.files.h5.files"},
                                           {"v1.2/run", "v1.2/run.files"},
                                           {"runs/.h5", "runs/.h5.files"}};
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_string_equal(output_stem(cases[i][0], "").text, cases[i][1]);
}

static void flags_choose_the_action(void **state) {
    (void)state;
    const Command check = command_of("--ranks|64|--json|steps=3|--check");
    assert_true(check.action == ACTION_CHECK && check.check_ranks == 64 && check.json);
    assert_true(check.config.steps == 3 && !check.quiet);
    assert_int_equal(command_of("--check|--ranks=7").check_ranks, 7);
    assert_true(command_of("--tune").action == ACTION_TUNE && command_of("--quiet").quiet);
    assert_int_equal(command_of("missing.cfg|steps=x|-h").action, ACTION_HELP);
    assert_int_equal(command_of("--version").action, ACTION_VERSION);
}

static void a_bad_command_line_gets_its_fix(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"--jsno", "did you mean '--json'?"},
        {"-check", "did you mean '--check'?"},
        {"--steps=3", "write steps=VALUE"},
        {"-np|8", "mpirun -np"},
        {"--json=yes", "takes no value"},
        {"--ranks|8", "goes with --check"},
        {"--check|--ranks", "not a rank count"},
        {"--check|--ranks|0", "not a rank count"},
        {"--check|--ranks|8x", "not a rank count"},
        {"--check|--tune", "one at a time"},
        {"grid=8|8|8", "without blanks"},
        {"steps|=|3", "without blanks"},
        {"a.cfg|b.cfg", "two config files"},
        {"steps=1|", "argument 2 is empty"},
        {"no/such=1.cfg", "no/such=1.cfg: cannot read the config file: No such file"},
        {"/", "Is a directory"},
        {"/dev/zero", "limit of 1 MiB"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        Command command;
        Error error;
        const bool ok = parse_arguments(cases[i][0], &command, &error);
        assert_refused(cases[i][0], ok, &error, cases[i][1]);
    }
}

static void the_advice_to_go_resident_can_be_followed(void **state) {
    (void)state;
    const TileLimits half_an_h100 = {66, 1024, 16, 227 << 10};
    const char *const cases[][2] = {
        {"grid=64", "schedule=resident"},
        {"grid_per_rank=96|transport=ipc", "schedule=resident"},
        {"grid=64|transport=nccl|graph=on", "schedule=resident transport=auto graph=auto"},
        {"grid_per_rank=96|fuse=4|halo_depth=8", "schedule=resident fuse=1 halo_depth=auto"},
        {"grid=64|exchange=axes|reserve_sms=4|priority=equal|launch_first=bulk",
         "schedule=resident exchange=direct reserve_sms=0 priority=high launch_first=boundary"},
        {"grid_per_rank=128", ""},
        {"grid_per_rank=96|stencil=star25", ""},
        {"grid_per_rank=96|variables=2", ""},
        {"grid=64|ipc_ranks=1", ""},
        {"grid=64|work=2", ""},
        {"grid=64|link_latency_us=5", ""},
        {"grid=64|backend=cpu", ""},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const Command command = command_of(cases[i][0]);
        Config as_run = command.config;
        Decomposition split;
        Error error;
        assert_true(config_split(&as_run, 2, NULL, &split, &error));
        const Phrase advice = config_resident_advice(&command.config, &split, half_an_h100);
        if (strcmp(advice.text, cases[i][1]) != 0)
            fail_msg("%s: '%s'", cases[i][0], advice.text);
        decomposition_free(&split);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_the_documented_ones),
        cmocka_unit_test(words_reach_their_enums),
        cmocka_unit_test(each_spelling_gives_the_right_value),
        cmocka_unit_test(each_refusal_names_its_cause),
        cmocka_unit_test(the_alpha_that_a_refusal_offers_is_stable),
        cmocka_unit_test(no_two_outputs_have_one_stem),
        cmocka_unit_test(the_advice_to_go_resident_can_be_followed),
        cmocka_unit_test(flags_choose_the_action),
        cmocka_unit_test(a_bad_command_line_gets_its_fix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
