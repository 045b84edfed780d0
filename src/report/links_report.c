#include "report/links_report.h"

#include "report/json.h"
#include "report/wrap.h"

enum { PAIRS_SHOWN = 10, MEMBERS_SHOWN = 8 };

static const char *host_of(const PairsSummary *summary, int rank) {
    return summary->seats[rank].info.host;
}

static double gbs_of(const PairsSummary *summary, double seconds) {
    return 1e-9 * (double)summary->message_bytes / seconds;
}

static void print_league(const char *label, const char *whose, const PairTotals *totals) {
    if (!totals->pairs)
        return;
    Prose text = {0};
    prose_add(&text, "%s of %s %s timed", text_count(totals->pairs_timed).text,
              prose_plural(totals->pairs, "pair").text, whose);
    if (totals->pairs_timed)
        prose_add(&text, ". Median %s GB/s, least %s. Latency: median %s, most %s",
                  prose_number(totals->median_gbs).text, prose_number(totals->min_gbs).text,
                  prose_seconds(totals->median_latency_seconds).text,
                  prose_seconds(totals->max_latency_seconds).text);
    const int64_t unlike = totals->pairs_timed - totals->pairs_judged - totals->pairs_too_quick;
    if (unlike)
        prose_add(&text, ". Not judged: %s with no like to be compared with",
                  prose_plural(unlike, "pair").text);
    if (totals->pairs_too_quick)
        prose_add(&text, ". Not judged: %s whose messages are too small to show half the rate",
                  prose_plural(totals->pairs_too_quick, "pair").text);
    print_entry(label, "%s.", text.text);
}

static void print_blamed(const PairsSummary *summary, int ranks, int league) {
    Prose names = {0};
    int count = 0;
    for (int rank = 0; rank < ranks; rank++)
        if (summary->seats[rank].blamed[league] && ++count <= MEMBERS_SHOWN)
            prose_add(&names, "%s%s%s", count > 1 ? ", " : "",
                      league == WITHIN_HOSTS ? text_format("rank %d on ", rank).text : "",
                      host_of(summary, rank));
    if (count > MEMBERS_SHOWN)
        prose_add(&names, " and %d more", count - MEMBERS_SHOWN);
    if (count && league == BETWEEN_HOSTS)
        print_entry("Bad host", "%s: slow with most other hosts. Check %s.", names.text,
                    count > 1 ? "their adapters and cables, and any switch that they share"
                              : "its adapter and cable");
    else if (count)
        print_entry("Bad rank", "%s: slow with most other ranks there. Check its GPU and binding.",
                    names.text);
}

// Those of a bad host or rank need no line of their own.
static void print_pairs(const PairsSummary *summary) {
    int count = 0;
    for (const NamedPair *named = summary->named; named < summary->named + summary->named_count;
         named++) {
        const Seat *a = &summary->seats[named->ranks[0]], *b = &summary->seats[named->ranks[1]];
        const int league = a->host == b->host ? WITHIN_HOSTS : BETWEEN_HOSTS;
        const Pair *pair = &named->pair;
        if ((!pair->wrong && (a->blamed[league] || b->blamed[league])) || ++count > PAIRS_SHOWN)
            continue;
        const Phrase what = pair->wrong
                                ? (Phrase){"a message arrived changed"}
                                : text_format("%s GB/s, where its like reach %s",
                                              prose_number(gbs_of(summary, pair->seconds)).text,
                                              prose_number(gbs_of(summary, pair->usual)).text);
        print_entry(pair->wrong || pair_is_slow(pair) ? "Bad link" : "In doubt",
                    "rank %d on %s and rank %d on %s: %s.", named->ranks[0], a->info.host,
                    named->ranks[1], b->info.host, what.text);
    }
    if (count > PAIRS_SHOWN || summary->named_count == MOST_NAMED_PAIRS)
        print_entry("", "--json and the output list more.");
}

static void print_verdict(const PairsSummary *summary) {
    // It is chiefly about the network, if there is one.
    const bool network = summary->of[BETWEEN_HOSTS].pairs;
    const PairTotals *all = &summary->all,
                     *chief = &summary->of[network ? BETWEEN_HOSTS : WITHIN_HOSTS];
    Prose text = {0};
    if (all->pairs_wrong)
        prose_add(&text, "Messages arrived changed. ");
    if (all->pairs_judged)
        prose_add(
            &text, "%s slow%s, of %s that could be judged.",
            all->pairs_slow ? text_count(all->pairs_slow).text : "None",
            all->pairs_unconfirmed
                ? text_format(" and %s in doubt", text_count(all->pairs_unconfirmed).text).text
                : "",
            prose_plural(all->pairs_judged, "pair").text);
    if (!chief->pairs_judged)
        prose_add(&text,
                  "%s judged. Use %s, or check against an earlier output with halostudy compare.",
                  all->pairs_judged ? " No pair of hosts was" : "No pair's speed was",
                  chief->pairs_too_quick              ? "a larger grid"
                  : chief->pairs_timed < chief->pairs ? "a longer run"
                  : network                           ? "more hosts"
                                                      : "more ranks");
    if (all->pairs_timed < all->pairs)
        prose_add(&text, " Not timed: %s.",
                  prose_plural(all->pairs - all->pairs_timed, "pair").text);
    print_entry("Verdict", "%s", text.text);
}

void links_print(const Config *config, const Machine *machine, const PairsSummary *summary) {
    const PairTotals *all = &summary->all;
    print_entry(
        "Links", "%s on %s; messages of %s, backend=%s transport=%s%s%s%s",
        prose_plural(machine->comm.ranks, "rank").text, prose_plural(machine->hosts, "host").text,
        text_bytes((double)summary->message_bytes).text, config_word(KEY_BACKEND, config->backend),
        TRANSPORT_NAMES[config->transport], machine->ranks_per_gpu > 1 ? "; ranks share a GPU" : "",
        machine->shares_cores ? "; ranks share cores" : "",
        config_emulates_link(config) ? "; the link is emulated" : "");
    print_league("Between", "of hosts' first ranks", &summary->of[BETWEEN_HOSTS]);
    print_league("Within", "of ranks on a host", &summary->of[WITHIN_HOSTS]);
    if (summary->stopped_by)
        print_entry("Stopped", "by %s.", summary->stopped_by);
    if (all->pairs_fell_back)
        print_entry("Fallback", "ipc failed its test for %s, which went through MPI.",
                    prose_plural(all->pairs_fell_back, "pair").text);
    for (int league = 0; league < LEAGUES; league++)
        print_blamed(summary, machine->comm.ranks, league);
    print_pairs(summary);
    print_verdict(summary);
    print_entry("Output", "%s", config->output[0] ? config->output : "none");
}

static void json_totals(Json *json, const PairTotals *totals) {
#define JSON_TOTAL(type, key)                                                                      \
    _Generic(totals->key, double : json_real, int64_t : json_integer)(json, #key, totals->key);
    FOR_EACH_PAIR_TOTAL(JSON_TOTAL)
}

static void json_pair(Json *json, const PairsSummary *summary, const NamedPair *named) {
    json_begin_object(json, NULL);
    json_begin_array(json, "ranks");
    for (int end = 0; end < 2; end++)
        json_integer(json, NULL, named->ranks[end]);
    json_end_array(json);
    json_begin_array(json, "hosts");
    for (int end = 0; end < 2; end++)
        json_text(json, NULL, host_of(summary, named->ranks[end]));
    json_end_array(json);
    json_real(json, "gbs", gbs_of(summary, named->pair.seconds));
    json_real(json, "ratio", named->pair.seconds / named->pair.usual);
    json_real(json, "latency_seconds", named->pair.latency);
    json_text(json, "path", TRANSPORT_NAMES[named->pair.path]);
    json_end_object(json);
}

static bool changed_a_message(const Pair *pair) {
    return pair->wrong;
}

static void json_pairs(Json *json, const char *key, const PairsSummary *summary,
                       bool (*belongs)(const Pair *)) {
    json_begin_array(json, key);
    for (int i = 0; i < summary->named_count; i++)
        if (belongs(&summary->named[i].pair))
            json_pair(json, summary, &summary->named[i]);
    json_end_array(json);
}

void links_print_json(const Config *config, const Machine *machine, const PairsSummary *summary) {
    const int ranks = machine->comm.ranks;
    Json json = {.out = stdout};
    json_begin_object(&json, NULL);
    json_integer(&json, "ranks", ranks);
    json_integer(&json, "hosts", machine->hosts);
    json_integer(&json, "message_bytes", summary->message_bytes);
    json_text(&json, "stopped_by", summary->stopped_by);
    json_flag(&json, "emulated", config_emulates_link(config));
    json_totals(&json, &summary->all);
    for (int league = 0; league < LEAGUES; league++) {
        json_begin_object(&json, LEAGUE_NAMES[league]);
        json_totals(&json, &summary->of[league]);
        json_end_object(&json);
    }
    json_pairs(&json, "slow_pairs", summary, pair_is_slow);
    json_pairs(&json, "unconfirmed_pairs", summary, pair_is_unconfirmed);
    json_pairs(&json, "wrong_pairs", summary, changed_a_message);
    json_begin_array(&json, "slow_hosts");
    for (int rank = 0; rank < ranks; rank++)
        if (summary->seats[rank].blamed[BETWEEN_HOSTS])
            json_text(&json, NULL, host_of(summary, rank));
    json_end_array(&json);
    json_begin_array(&json, "slow_ranks");
    for (int rank = 0; rank < ranks; rank++)
        if (summary->seats[rank].blamed[WITHIN_HOSTS])
            json_integer(&json, NULL, rank);
    json_end_array(&json);
    json_config(&json, config);
    json_end_object(&json);
}
