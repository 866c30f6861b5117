/* The fabric layer's accounting with two taps at once. The cases build on each other, as a run does. */
#include "base/memory.h"
#include "support.h"

#include "fabric/account.h"
#include "fabric/layer.h"
#include "fabric/target.h"

enum { SHARING = 0x1000, APART = 0x2000, THREADS = 8, ROUNDS = 20000 };

static const struct pcntr_fabric_source prompt = {"callbacks", PCNTR_EXACT, NULL};
static const struct pcntr_fabric_source late = {"polls", PCNTR_AS_LAST_SEEN, "it is late"};
static struct pcntr_fabric_account first, second, third;
static int destroyed;

static void read_completions(struct pcntr_fabric_account *account, struct pcntr_sample *sample, bool is_used)
{
    sample->counters[PCNTR_COMPLETED_WRITE] = pcntr_sums_get(&account->sums, PCNTR_SUM_DONE);
    sample->known |= PCNTR_KNOWN_COMPLETED_WRITE;
    pcntr_provenance_note(PCNTR_KNOWN_COMPLETED_WRITE, account == &first ? &prompt : &late, is_used);
}

static bool suits_context(const struct pcntr_fabric_account *account, bool is_default)
{
    return account == &third && !is_default;
}

static void destroy(struct pcntr_fabric_account *account)
{
    (void)account;
    destroyed++;
}

static void name_first(struct pcntr_document *fabric)
{
    pcntr_doc_text(fabric, "first", "1.0");
}

static void name_second(struct pcntr_document *fabric)
{
    pcntr_doc_text(fabric, "second", "2.0");
}

static const struct pcntr_account_kind kinds[] = {
    {{"first calls", PCNTR_EXACT, NULL}, read_completions, suits_context, destroy, NULL},
    {{"second calls", PCNTR_EXACT, NULL}, read_completions, suits_context, destroy, NULL},
};
static struct pcntr_tap taps[] = {{.add_metadata = name_first, .changes_progress = true},
                                  {.add_metadata = name_second}};

static void count_writes(struct pcntr_fabric_account *account, uint64_t issued, uint64_t completed)
{
    pcntr_sums_add(&account->sums, PCNTR_SUM_ISSUED, issued);
    pcntr_sums_add(&account->sums, PCNTR_SUM_DONE, completed);
}

static pcntr_counters_t fabric_of(uintptr_t handle)
{
    pcntr_counters_t counters;
    assert_int_equal(pcntr_context_read(handle, PCNTR_LAYER_FABRIC, &counters), PCNTR_SUCCESS);
    return counters;
}

static void assert_provenance(enum pcntr_counter counter, const char *source, const char *fidelity)
{
    pcntr_lock();
    struct pcntr_provenance provenance = pcntr_provenance_of(PCNTR_LAYER_FABRIC, counter);
    pcntr_unlock();
    assert_string_equal(provenance.source, source);
    assert_string_equal(provenance.fidelity, fidelity);
}

static void an_idle_tap_does_not_lower_the_fidelity(void **state)
{
    (void)state;
    open_context(SHARING, PCNTR_WIN, false);
    struct pcntr_fabric_account *accounts[] = {&first, &second};
    pcntr_lock();
    for (int at = 0; at < 2; at++) {
        pcntr_layer_join(&taps[at]);
        pcntr_account_open(accounts[at], &kinds[at]);
        pcntr_account_in_use(accounts[at]);
    }
    pcntr_unlock();
    assert_int_not_equal(first.series.name.number, second.series.name.number);
    count_writes(&first, 5, 4);
    assert_int_equal(fabric_of(SHARING).issued_write, 5);
    assert_provenance(PCNTR_ISSUED_WRITE, "first calls", "exact");
    assert_provenance(PCNTR_COMPLETED_WRITE, "callbacks", "exact");
}

static void the_shared_counts_are_the_sum_with_the_worse_fidelity(void **state)
{
    (void)state;
    count_writes(&second, 30, 20);
    pcntr_counters_t counters = fabric_of(SHARING);
    assert_int_equal(counters.issued_write, 35);
    assert_int_equal(counters.completed_write, 24);
    assert_true(counters.shared);
    assert_provenance(PCNTR_COMPLETED_WRITE, "polls", "as last seen");
}

static void a_context_gets_the_account_that_suits_it(void **state)
{
    (void)state;
    static const struct pcntr_call create = {.name = "create", .kind = "create", .id = 3, .traits = PCNTR_CALL_CREATES};
    struct pcntr_thread *thread = pcntr_enter(&create, PCNTR_CALLER());
    pcntr_lock();
    pcntr_account_open(&third, &kinds[1]);
    pcntr_unlock();
    pcntr_leave(thread);
    open_context(APART, PCNTR_CTX, false);
    count_writes(&third, 100, 100);
    assert_int_equal(fabric_of(APART).issued_write, 100);
    assert_false(fabric_of(APART).shared);
    assert_int_equal(fabric_of(SHARING).issued_write, 35);
}

static bool read_seven(uint64_t *count)
{
    *count = 7;
    return true;
}

static void the_target_is_a_lower_bound_until_both_taps_count(void **state)
{
    (void)state;
    static struct pcntr_target_part counting, lacking = {.gap = "it has no counter"};
    pcntr_lock();
    counting = (struct pcntr_target_part){.read = read_seven, .source = prompt};
    pcntr_target_update(&counting);
    pcntr_target_update(&lacking);
    pcntr_unlock();
    assert_int_equal(fabric_of(SHARING).target, 7);
    assert_provenance(PCNTR_TARGET, "callbacks", "lower bound");

    pcntr_lock();
    lacking.read = read_seven;
    lacking.source = late;
    lacking.gap = NULL;
    pcntr_target_update(&lacking);
    pcntr_unlock();
    assert_int_equal(fabric_of(SHARING).target, 14);
    assert_provenance(PCNTR_TARGET, "polls", "as last seen");
}

static void both_taps_write_into_one_object(void **state)
{
    (void)state;
    struct pcntr_document metadata = {0};
    pcntr_lock();
    PCNTR_EACH_EXTENSION (extension)
        if (extension->context_opened == pcntr_accounts_context_opened)
            extension->add_metadata(&metadata);
    pcntr_unlock();
    char keys[128] = "";
    struct pcntr_value value;
    for (size_t offset = 0; pcntr_doc_read(&metadata, &offset, &value);)
        if (value.key && *value.key)
            snprintf(keys + strlen(keys), sizeof keys - strlen(keys), "%s=%d ", value.key, (int)value.number);
    assert_string_equal(keys, "fabric=0 second=0 first=0 progress_changed=1 ");
    pcntr_free(metadata.values.data);
}

static void *write_often(void *account)
{
    for (int round = 0; round < ROUNDS; round++)
        count_writes(account, 1, 1);
    return NULL;
}

static void sums_pass_from_an_exited_thread_to_a_living_one(void **state)
{
    (void)state;
    static struct pcntr_fabric_account account;
    pthread_t threads[THREADS];
    for (int at = 0; at < THREADS; at++)
        assert_int_equal(pthread_create(&threads[at], NULL, write_often, &account), 0);
    for (int at = 0; at < THREADS; at++)
        pthread_join(threads[at], NULL);
    assert_false(pcntr_sums_is_mine(&account.sums));
    count_writes(&account, 1, 1);
    assert_true(pcntr_sums_is_mine(&account.sums));
    assert_int_equal(pcntr_sums_get(&account.sums, PCNTR_SUM_ISSUED), THREADS * ROUNDS + 1);
}

static void one_taps_end_leaves_its_counts(void **state)
{
    (void)state;
    pcntr_lock();
    pcntr_account_release(&second);
    pcntr_unlock();
    assert_int_equal(destroyed, 1);
    count_writes(&first, 1, 0);
    assert_int_equal(fabric_of(SHARING).issued_write, 36);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_idle_tap_does_not_lower_the_fidelity),
        cmocka_unit_test(the_shared_counts_are_the_sum_with_the_worse_fidelity),
        cmocka_unit_test(a_context_gets_the_account_that_suits_it),
        cmocka_unit_test(the_target_is_a_lower_bound_until_both_taps_count),
        cmocka_unit_test(both_taps_write_into_one_object),
        cmocka_unit_test(sums_pass_from_an_exited_thread_to_a_living_one),
        cmocka_unit_test(one_taps_end_leaves_its_counts),
    };
    begin_pe();
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    end_pe();
    return failures;
}
