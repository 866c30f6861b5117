# The templates of the OpenSHMEM wrappers. Each has a name of its own and gets the real one through an assembler
# label, so that neither the header's macros nor its attributes matter. With -v parts=N -v part=K it prints every Nth
# wrapper, so that they compile in parallel.

BEGIN {
    print "/* Generated from src/shmem/calls.tbl. */"
    print "#include \"shmem/wrapper.h\""
}

function read_set(words, size,    word, count, at)
{
    count = split(words, word, "|")
    for (at = 1; at <= count && size != ""; at++)
        size_of[word[at]] = size
}

function element_size(    words, count, at, word)
{
    count = split(name, words, "_")
    for (at = 1; at <= count; at++) {
        word = words[at]
        sub(/^((i|ib)?(put|get)|broadcast|f?collect|alltoalls?)/, "", word)
        if (word in size_of)
            return size_of[word]
    }
    return 1
}

function expand(code,    at)
{
    code = replace(replace(code, "$LAST", "a" arity), "$BEFORE_LAST", "a" (arity - 1))
    code = replace(code, "$THIRD_LAST", "a" (arity - 2))
    for (at = 9; at >= 1; at--)
        code = replace(code, "$" at, "a" (at + has_context))
    code = replace(code, "ELEMENT", "(uint64_t)(" element_size() ")")
    return replace(code, "CTX", has_context ? "(uintptr_t)a1" : "pcntr_shmem_default_handle")
}

function result_is()
{
    return returns == "void" ? "" : returns " result = "
}

# What a wrapper gives where no library defines the function.
function failure()
{
    return "(" returns ")" (returns == "int" ? -1 : 0)
}

function begin_wrapper()
{
    printf "PCNTR_EXPORT PCNTR_STARTS_LINE %s wrap_%s(%s) __asm__(\"%s\");\n", returns, name, parameters, name
    printf "%s wrap_%s(%s)\n{\n", returns, name, parameters
}

function forwarding(real)
{
    return sprintf("%s((%s (*)(%s))%s)(%s)", result_is(), returns, parameters, real, argument_list(arity, ""))
}

function forward(real)
{
    print "    " forwarding(real) ";"
}

function forward_if_defined()
{
    printf "    void *real = %s;\n", resolved
    printf "    %sreal ? ((%s (*)(%s))real)(%s) : %s;\n", result_is(), returns, parameters, argument_list(arity, ""),
        failure()
}

function end_function()
{
    print (returns == "void" ? "}" : "    return result;\n}")
}

function keep_arguments_in_place(    at, integers)
{
    for (at = 1; at <= arity && integers < 4; at++)
        if (types[at] ~ /\*/ || types[at] !~ /float|double|_Complex/)
            printf "        PCNTR_KEEP_IN_PLACE(%d, a%d);\n", ++integers, at
}

function wrap_transfer(row,    blocking, direction, what)
{
    blocking = has["blocking"]
    direction = "PCNTR_" toupper(field[row, 2])
    what = "(uint64_t)(" field[row, 4] ") * (" element_size() "), " direction ", " blocking ", " !has_context
    what = expand("(struct pcntr_shmem_transfer){CTX, a" arity ", " what "}")
    define_call("PCNTR_FIRST_SHMEM_CALL", field[row, 2])

    printf "static __attribute__((noinline)) %s slow_%s(%s, uintptr_t caller)\n{\n", returns, name, parameters
    printf "    if (!%s)\n        return %s;\n", resolved, (returns == "void" ? "" : failure())
    printf "    struct pcntr_shmem_issue issue = pcntr_shmem_issue(&call_%s, caller, %s);\n", name, what
    if (field[row, 5] != "")
        print "    if (issue.shard)\n        " expand("pcntr_site_note_blocks(pcntr_current_site(issue.thread), " \
            field[row, 5] ", (" field[row, 4] ") * ELEMENT);")
    forward("real_" name)
    printf "    pcntr_shmem_return(issue, %s, %d);\n", direction, blocking
    end_function()

    begin_wrapper()
    print "    uintptr_t caller = PCNTR_CALLER();"
    begin_fast_path("pcntr_site_is_armed")
    keep_arguments_in_place()
    printf "        if (PCNTR_LIKELY(pcntr_shmem_issue_fast(thread, site, %s))) {\n", what
    print "            " forwarding("real_" name) ";"
    printf "            pcntr_shmem_return_fast(%s, %s, %d);\n", blocking ? "site->thread, site->shard" : "thread, NULL",
        direction, blocking
    printf "            return%s;\n        }\n", returns == "void" ? "" : " result"
    end_fast_path()
    printf "    return slow_%s(%s, caller);\n}\n", name, argument_list(arity, "")
}

function run_call(row, timed)
{
    if (timed)
        print "    if (thread->waits) pcntr_waits_enter(thread);"
    if (field[row, 4] != "")
        print "    " expand(field[row, 4]) ";"
    forward_if_defined()
    if (timed)
        print "    if (thread->waits) pcntr_waits_return(thread);"
    end_meeting(name ~ /_collect/)
    if (field[row, 5] != "")
        print "    " expand(field[row, 5]) ";"
    if (timed && field[row, 6] != "")
        print "    if (thread->waits) { " expand(field[row, 6]) "; }"
    print "    pcntr_leave(thread);"
    if (timed)
        end_synchronization()
    if (timed)
        print "    pcntr_closeup_return(thread);"
    print "    return" (returns == "void" ? ";" : " result;")
}

function wrap_call(row)
{
    define_call("PCNTR_FIRST_SHMEM_CALL", field[row, 2])
    if (has_shortcuts("shortcut")) {
        printf "static __attribute__((noinline)) %s general_%s(%suintptr_t caller)\n{\n", returns, name,
            arity ? parameters ", " : ""
    } else {
        begin_wrapper()
        print "    uintptr_t caller = PCNTR_CALLER();"
    }
    printf "    struct pcntr_thread *thread = pcntr_shmem_enter(&call_%s, caller);\n", name
    printf "    if (!thread) {\n"
    forward_if_defined()
    printf "        return%s;\n    }\n", (returns == "void" ? "" : " result")
    print "    if (PCNTR_UNLIKELY(thread->is_watched)) {"
    run_call(row, 1)
    print "    }"
    run_call(row, 0)
    print "}"
    if (!has_shortcuts("shortcut"))
        return
    begin_wrapper()
    print "    uintptr_t caller = PCNTR_CALLER();"
    print_shortcuts("shortcut", forwarding("real_" name))
    printf "    return general_%s(%scaller);\n}\n", name, arity ? argument_list(arity, "") ", " : ""
}

function wrap(row)
{
    if (calls % parts != part)
        return
    parameters = argument_list(arity, "declared")
    has_context = arity > 0 && types[1] == "shmem_ctx_t"
    resolved = "pcntr_resolve(&real_" name ", \"" name "\")"
    printf "\nstatic void *real_%s;", name
    if (field[row, 3] == "call")
        wrap_call(row)
    else
        wrap_transfer(row)
}

function finish()
{
    printf "\n_Static_assert(PCNTR_FIRST_SHMEM_CALL + %d < PCNTR_MAX_CALLS, \"raise PCNTR_MAX_CALLS\");\n", calls
}
