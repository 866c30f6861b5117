# The templates of the MPI wrappers. Every argument is declared as a machine word and forwarded untouched, so that the
# wrappers are harmless to an MPI whose handles have another size. Each call gets:
#   MPI_X    the entry for C;
#   PMPI_X   for language bindings and other tools, which go past MPI_X;
#   mpi_x_   and its siblings, which only note the Fortran caller's address for the two above.

BEGIN {
    print "/* Generated from src/mpi/calls.tbl. */"
    print "#include \"mpi/wrapper.h\""
}

function read_set(words, unused)
{
}

function expand(code,    at)
{
    code = replace(code, "$REACH", name ~ /_local/ ? "PCNTR_AT_ORIGIN" : "PCNTR_AT_TARGET")
    code = replace(code, "$SIDE", has["receives"] ? "PCNTR_RECEIVE" : "PCNTR_SEND")
    code = replace(code, "$POSTED", has["receives"] ? "pcntr_receive_posted" : "pcntr_send_posted")
    code = replace(code, "$BEFORE_LAST", "$" (arity - 1))
    code = replace(replace(code, "$LAST", "$" arity), "$STATUS", "a" arity)
    for (at = arity; at >= 1; at--)
        code = replace(code, "$" at, "((" types[at] ")a" at ")")
    return code
}

function statement(code)
{
    if (code != "")
        print "    " expand(code) ";"
}

function entry(symbol, count)
{
    printf "PCNTR_EXPORT int wrap_%s(%s) __asm__(\"%s\");\n", symbol, argument_list(count, "pcntr_word "), symbol
    printf "int wrap_%s(%s)\n{\n", symbol, argument_list(count, "pcntr_word ")
}

# Ends a function by going on to one that begin_after_miss() began. With the same arguments that is a jump.
function go_on(prefix)
{
    printf "    return %s_%s(%s);\n}\n", prefix, name, arguments
}

function missing(prefix, by_pmpi)
{
    return sprintf("    pcntr_mpi_miss = (struct pcntr_mpi_miss){{caller}, %s};\n    return %s_%s(%s);\n",
                   by_pmpi ? "true" : "false", prefix, name, arguments)
}

function miss(prefix, by_pmpi)
{
    print missing(prefix, by_pmpi) "}"
}

function begin_after_miss(prefix)
{
    printf "static __attribute__((noinline)) int %s_%s(%s)\n{\n", prefix, name, parameters
}

function begin_entry(symbol)
{
    entry(symbol, arity)
    print "    uintptr_t caller = PCNTR_CALLER();"
}

# The fast path once more, for a call whose return address is not the program's or did not lead to its site.
function begin_again()
{
    begin_after_miss("again")
    print "    uintptr_t caller = pcntr_mpi_caller_after_miss();"
}

function begin_slow(first)
{
    begin_after_miss("slow")
    printf "    uintptr_t caller = pcntr_mpi_miss.caller;\n    type_%s *next = PCNTR_NEXT_AFTER_MISS(%s);\n", name, name
    statement(first)
    printf "    struct pcntr_thread *thread = pcntr_mpi_enter_slowly(&call_%s, caller);\n", name
    printf "    if (!thread)\n        return next(%s);\n", arguments
    print "    struct pcntr_site *site = pcntr_mpi_site_entered(thread, next);"
}

function forward(next_function)
{
    printf "    int returned = %s(%s);\n", next_function, arguments
    print "    __attribute__((unused)) int result = pcntr_mpi_result(returned);"
}

function next_of_site()
{
    return "((type_" name " *)pcntr_notes_of(site)->next)"
}

function count_fast(what, request, is_other)
{
    begin_fast_path("pcntr_site_is_armed")
    print "        struct pcntr_route route;"
    printf "        if (pcntr_mpi_count_fast(thread, site, %s, %s, &route)) {\n", what, is_other ? "true" : "false"
    if (is_other)
        print "            pcntr_mpi_fortran_caller = 0;"
    printf "            int returned = %s(%s);\n", is_other ? next_of_site() : "PCNTR_KNOWN_NEXT(" name ")", arguments
    if (request != "")
        statement("        pcntr_mpi_request_made(" request ", route.shard, route.peer, " direction ")")
    print "            return pcntr_mpi_leave(thread, returned);\n        }"
}

function wrap_transfer(row,    what, request)
{
    direction = "PCNTR_" toupper(field[row, 2])
    what = expand("(struct pcntr_mpi_transfer){" field[row, 4] ", " direction "}")
    request = field[row, 6]
    begin_slow()
    print "    uint64_t entered_ns = thread->waits ? pcntr_now() : 0;"
    forward("next")
    printf "    if (result == MPI_SUCCESS)\n        pcntr_mpi_count(site, %s, %s, %s, entered_ns);\n", what,
        expand(field[row, 5]), request == "" ? "NULL" : expand(request)
    if (field[row, 7] != "")
        statement("if (result == MPI_SUCCESS && " field[row, 7] " == MPI_NO_OP) pcntr_site_note_no_op(pcntr_current_site(thread))")
    print "    pcntr_leave(thread);\n    pcntr_mpi_return_to_callback(thread);\n    return returned;\n}"

    begin_again()
    count_fast(what, request, 1)
    print "    }"
    go_on("slow")
    if (name ~ /^MPI_(Put|Get|Accumulate)$/) {
        print "#if PCNTR_HAS_FAST_ENTRY"
        printf "PCNTR_FAST_ENTRY(%s, %d, sizeof(MPI_Win), PCNTR_FAST_LAYOUT(id_%s, %s))\n", name, arity, name, direction
        printf "__attribute__((used)) static int portable_%s(%s)\n{\n", name, parameters
        print "    uintptr_t caller = PCNTR_CALLER();"
        miss("again")
        print "#else"
    }
    begin_entry(name)
    count_fast(what, request, 0)
    end_fast_path()
    miss("again")
    if (name ~ /^MPI_(Put|Get|Accumulate)$/)
        print "#endif"
}

# The code has `thread` and `site`. It knows whether it is on the `slow` path, and whether it is `timed` by a wait log.
function run(code, next_function, sizes_vary)
{
    statement("if (timed) pcntr_waits_enter(thread)")
    statement(code["before"])
    forward(next_function)
    print "    thread = site->thread;"
    statement("if (timed) pcntr_waits_return(thread)")
    if (code["succeeded"] != "")
        statement("if (PCNTR_LIKELY(result == MPI_SUCCESS)) { " code["succeeded"] "; }")
    end_meeting(sizes_vary)
    statement(code["after"])
    print "    pcntr_leave(thread);"
}

# For a function that has `thread` and `site`.
function run_fast(fast, first, sizes_vary, searches,    at)
{
    for (at = 7; at <= arity; at++)
        print "    PCNTR_STAYS_IN_MEMORY(a" at ");"
    printf "    __attribute__((unused)) const bool slow = false, timed = false, searches = %s;\n", searches ? "true" : "false"
    printf "    if (%s && pcntr_shortcut_enter(thread, site)) {\n", expand(fast["condition"])
    statement(first)
    if (fast["end"] == "" || (searches && is_on_window(fast))) {
        run(fast, next_of_site(), sizes_vary)
        print "    return returned;\n    }"
        return
    }
    statement(fast["before"])
    printf "    int returned = %s(%s);\n    return %s;\n    }\n", next_of_site(), arguments, expand(fast["end"])
}

# Such a call gets one fast path, which searches, since each takes time to compile.
function is_rare()
{
    return has["persistent"] || name ~ /_c$|eighbor/
}

# Such a condition holds for any call that searches, which then runs its own code.
function is_on_window(fast)
{
    return fast["condition"] ~ /PCNTR_(FENCING|STARTING|COMPLETING|AIMING)/
}

function needs_tally(fast)
{
    return fast["condition"] ~ /PCNTR_(WITH|TO|FROM|PROBING)/
}

# For a function that has `caller`. It goes on unless the site is armed.
function try_fast(fast, first, sizes_vary, is_again)
{
    begin_fast_path("pcntr_site_is_armed")
    printf "    if (pcntr_mpi_is_unhindered(thread, %s)) {\n", needs_tally(fast) ? "true" : "false"
    if (is_again)
        print "    pcntr_mpi_fortran_caller = 0;"
    run_fast(fast, first, sizes_vary, is_rare())
    printf "    pcntr_mpi_miss.site = site;\n%s", is_again ? "" : "    pcntr_mpi_miss.came_by_pmpi = false;\n"
    printf "    return searching_%s(%s);\n    }\n", name, arguments
}

# `fast` has a condition if the call is worth a fast path in MPI_X itself.
function wrap_call(code, fast, first, sizes_vary,    is_common, forwarding)
{
    begin_slow(first)
    print "    __attribute__((unused)) const bool slow = true, searches = true, timed = thread->waits;"
    run(code, "next", sizes_vary)
    end_synchronization()
    print "    pcntr_closeup_return(thread);\n    pcntr_mpi_return_to_callback(thread);\n    return returned;\n}"

    is_common = fast["condition"] != "" && !is_rare()
    if (fast["condition"] == "")
        fast["condition"] = "true"
    begin_after_miss("searching")
    print "    struct pcntr_site *site = pcntr_mpi_miss.site;"
    if (!is_rare() && (needs_tally(fast) || is_on_window(fast) || fast["condition"] ~ /searches/)) {
        print "    struct pcntr_thread *thread = site->thread;"
        run_fast(fast, first, sizes_vary, 1)
    }
    print "    pcntr_mpi_miss.caller = site->address;"
    go_on("slow")

    begin_again()
    try_fast(fast, first, sizes_vary, 1)
    print "    }"
    go_on("slow")

    forwarding = "int result = PCNTR_KNOWN_NEXT(" name ")(" arguments ")"
    if (has_shortcuts("second")) {
        begin_after_miss("second")
        print "    uintptr_t caller = pcntr_mpi_miss.caller;"
        print_shortcuts("second", forwarding)
        go_on("again")
    }
    begin_entry(name)
    if (has_shortcuts("shortcut")) {
        print_shortcuts("shortcut", forwarding, has_shortcuts("second") ? missing("second") : "")
    } else if (is_common) {
        try_fast(fast, first, sizes_vary, 0)
        end_fast_path()
    }
    miss("again")
}

function read_code(code, row, column)
{
    code["before"] = field[row, column]
    code["succeeded"] = field[row, column + 1]
    code["after"] = field[row, column + 2]
}

function wrap_other(row,    code, fast, at)
{
    read_code(code, row, 4)
    read_code(fast, row, 4)
    for (at in tier) {
        if (tier[at] != "fast" || name !~ pattern[at])
            continue
        fast["condition"] = field[at, 2]
        if (field[at, 3] != "")
            fast["before"] = field[at, 3]
        fast["end"] = field[at, 4]
    }
    wrap_call(code, fast, field[row, 7])
}

function wrap_collective(row,    code, fast, collective, bytes, flow_and_root, counted)
{
    collective = "struct pcntr_mpi_collective collective = "
    bytes = field[row, 5]
    flow_and_root = substr(field[row, 4], index(field[row, 4], ",") + 2)
    fast["condition"] = "pcntr_collective_is_usual(site, searches, " field[row, 4] ")"
    # The call that makes a persistent request is collective itself, and may block.
    if (has["nonblocking"]) {
        code["before"] = collective "pcntr_mpi_collective_begins(site, " field[row, 4] ")"
        fast["before"] = collective "pcntr_usual_collective_begins(site, " flow_and_root ")"
    } else {
        code["before"] = collective "pcntr_mpi_meet(site, " field[row, 4] ")"
        fast["before"] = "__attribute__((unused)) " collective "pcntr_usual_meet(thread, site, " flow_and_root ")"
    }
    if (bytes != "")
        counted = "if (!slow || pcntr_mpi_has_size(&collective)) pcntr_payload_count(pcntr_payload_of(site), " bytes ", false); "
    if (has["persistent"])
        code["succeeded"] = "pcntr_persistent_collective($LAST, collective, " \
            (bytes == "" ? "NULL" : "pcntr_mpi_has_size(&collective) ? &(uint64_t){" bytes "} : NULL") ")"
    else if (has["nonblocking"])
        code["succeeded"] = counted "pcntr_mpi_collective_posted($LAST, &collective)"
    else
        code["succeeded"] = counted "if (timed) pcntr_mpi_met(thread, " \
            (field[row, 6] == "" ? "PCNTR_ROW_COLLECTIVE" : field[row, 6]) ", &collective)"
    fast["succeeded"] = code["succeeded"]
    if (has["persistent"])
        fast["condition"] = "false"
    wrap_call(code, fast, "", bytes ~ /VARIED/)
}

# After the arguments come the error code and the length of each string.
function wrap_fortran(symbol,    count, at, words)
{
    count = arity + 1
    for (at = 1; at <= arity; at++)
        count += types[at] ~ /char/
    words = argument_list(count, "pcntr_word ")
    printf "static int (*binding_%s)(%s);\n", symbol, words
    # The first call is a function of its own, so that the others save no registers.
    printf "static __attribute__((noinline, cold)) int first_%s(%s)\n{\n", symbol, words
    printf "    __typeof__(binding_%s) binding = pcntr_mpi_resolve((void **)&binding_%s, \"%s\");\n", symbol, symbol, symbol
    printf "    return pcntr_mpi_end_fortran(binding(%s));\n}\n", argument_list(count, "")
    entry(symbol, count)
    printf "    pcntr_mpi_begin_fortran(PCNTR_CALLER());\n    __typeof__(binding_%s) binding = PCNTR_LOAD(binding_%s);\n", symbol, symbol
    printf "    if (PCNTR_UNLIKELY(!binding))\n        return first_%s(%s);\n", symbol, argument_list(count, "")
    printf "    return pcntr_mpi_end_fortran(binding(%s));\n}\n", argument_list(count, "")
}

function wrap(row)
{
    # A function without arguments, such as MPI_Buffer_flush, forwards one unused register and so fits the templates.
    arity += arity == 0
    parameters = argument_list(arity, "pcntr_word ")
    arguments = argument_list(arity, "")
    define_call("PCNTR_FIRST_MPI_CALL + PCNTR_HANDWRITTEN_CALLS", field[row, 2])
    printf "typedef int type_%s(%s);\nPCNTR_DECLARE_NEXT(%s);\n", name, parameters, name
    print "#ifdef PIC\nPCNTR_DECLARE_NEXT(P" name ");\n#endif"
    if (field[row, 3] == "call")
        wrap_other(row)
    else if (field[row, 3] == "collective")
        wrap_collective(row)
    else
        wrap_transfer(row)

    print "#ifdef PIC"
    begin_entry("P" name)
    miss("again", 1)
    if (name !~ /_c$/) {
        wrap_fortran(tolower(name) "_")
        wrap_fortran(tolower(name) "_f08_")
        wrap_fortran(tolower(name) "_f08ts_")
    }
    print "#endif"
}

function finish()
{
    printf "\n_Static_assert(PCNTR_HANDWRITTEN_CALLS + %d <= PCNTR_FIRST_SHMEM_CALL, \"too many MPI calls\");\n", calls
}
