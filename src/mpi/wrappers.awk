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

function begin_body(qualifiers, enter, first)
{
    printf "static %s int body_%s(%s, type_%s *real, uintptr_t caller)\n{\n", qualifiers, name, parameters, name
    statement(first)
    printf "    struct pcntr_thread *thread = %s(&call_%s, caller);\n", enter, name
    printf "    if (!thread)\n        return real(%s);\n", arguments
}

function end_body(last)
{
    print "    pcntr_leave(thread);\n" last "    return returned;\n}"
}

function call_body(symbol, caller)
{
    return "body_" name "(" arguments ", PCNTR_NEXT(" symbol ", " name "), " (caller ? caller : "PCNTR_CALLER()") ")"
}

function wrap_transfer(row,    what)
{
    what = expand("(struct pcntr_mpi_transfer){" field[row, 4] ", PCNTR_" toupper(field[row, 2]) "}")
    begin_body("__attribute__((noinline))", "pcntr_mpi_enter_slowly")
    print "    uint64_t entered_ns = thread->waits ? pcntr_now() : 0;"
    printf "    int returned = real(%s);\n    __attribute__((unused)) int result = pcntr_mpi_result(returned);\n", arguments
    printf "    if (result == MPI_SUCCESS)\n        pcntr_mpi_count(thread, %s, %s, %s, entered_ns);\n", what,
        expand(field[row, 5]), field[row, 6] == "" ? "NULL" : expand(field[row, 6])
    if (field[row, 7] != "")
        statement("if (result == MPI_SUCCESS && " field[row, 7] " == MPI_NO_OP) pcntr_site_note_no_op(pcntr_current_site(thread))")
    end_body("    pcntr_mpi_return_to_callback(thread);\n")

    if (field[row, 6] != "") {
        entry(name, arity)
        print "    return " call_body(name) ";\n}"
        return
    }
    # Moving on to another window needs registers that would slow down every call.
    if (name ~ /^MPI_(Put|Get|Accumulate)$/) {
        print "#if PCNTR_HAS_FAST_ENTRY"
        printf "PCNTR_FAST_ENTRY(%s, %d, sizeof(MPI_Win), PCNTR_FAST_LAYOUT(id_%s, PCNTR_%s))\n", name, arity, name,
            toupper(field[row, 2])
        printf "__attribute__((used)) static int portable_%s(%s)\n{\n", name, parameters
        print "    uintptr_t caller = PCNTR_CALLER();"
        count_fast(what, "true")
        print "    return " call_body(name, "caller") ";\n}\n#else"
    }
    begin_after_miss("second")
    count_fast(what, "true")
    print "    return " call_body(name, "caller") ";\n}"
    entry(name, arity)
    print "    uintptr_t caller = PCNTR_CALLER();"
    count_fast(what, "false")
    miss("second")
    if (name ~ /^MPI_(Put|Get|Accumulate)$/)
        print "#endif"
}

function count_fast(what, switches)
{
    begin_fast_path("pcntr_site_is_armed")
    printf "        if (pcntr_mpi_count_fast(thread, site, %s, %s))\n", what, switches
    printf "            return pcntr_mpi_leave(thread, PCNTR_KNOWN_NEXT(%s)(%s));\n", name, arguments
    end_fast_path()
}

# Ends a function by going on to the one that begin_after_miss() began. With the same arguments that is a jump.
function miss(prefix)
{
    printf "    pcntr_mpi_missed_caller = caller;\n    return %s_%s(%s);\n}\n", prefix, name, arguments
}

function begin_after_miss(prefix)
{
    printf "static __attribute__((noinline)) int %s_%s(%s)\n{\n", prefix, name, parameters
    print "    uintptr_t caller = pcntr_mpi_missed_caller;"
}

function entry_with_shortcuts(    forwarding)
{
    forwarding = "int result = PCNTR_KNOWN_NEXT(" name ")(" arguments ")"
    begin_after_miss("general")
    print "    return " call_body(name, "caller") ";\n}"
    if (has_shortcuts("second")) {
        begin_after_miss("second")
        print_shortcuts("second", forwarding)
        miss("general")
    }
    entry(name, arity)
    print "    uintptr_t caller = PCNTR_CALLER();"
    print_shortcuts("shortcut", forwarding)
    miss(has_shortcuts("second") ? "second" : "general")
}

# The table's code is compiled twice, so that PCNTR_WAITS, close-ups, batches and callbacks cost one branch in all.
function wrap_call(before, succeeded, after, first, sizes_vary,    rest)
{
    rest = parameters ", type_" name " *real, struct pcntr_thread *thread"
    printf "PCNTR_INLINE int run_%s(%s, bool timed)\n{\n", name, rest
    statement("if (timed) pcntr_waits_enter(thread)")
    statement(before)
    printf "    int returned = real(%s);\n    __attribute__((unused)) int result = pcntr_mpi_result(returned);\n", arguments
    statement("if (timed) pcntr_waits_return(thread)")
    if (succeeded != "")
        statement("if (result == MPI_SUCCESS) { " succeeded "; }")
    end_meeting(sizes_vary)
    statement(after)
    end_body("")
    printf "static __attribute__((noinline)) int timed_%s(%s)\n{\n", name, rest
    printf "    int returned = run_%s(%s, real, thread, thread->waits);\n", name, arguments
    end_synchronization()
    print "    pcntr_closeup_return(thread);\n    pcntr_mpi_return_to_callback(thread);\n    return returned;\n}"
    begin_body("inline", "pcntr_mpi_enter", first)
    printf "    if (PCNTR_UNLIKELY(thread->is_watched))\n        return timed_%s(%s, real, thread);\n", name, arguments
    printf "    return run_%s(%s, real, thread, false);\n}\n", name, arguments
    if (has_shortcuts("shortcut")) {
        entry_with_shortcuts()
        return
    }
    entry(name, arity)
    print "    return " call_body(name) ";\n}"
}

function wrap_collective(row,    before, bytes, sized, succeeded)
{
    before = "struct pcntr_mpi_collective collective = "
    bytes = field[row, 5]
    sized = bytes == "" ? "false" : "pcntr_mpi_has_size(&collective)"
    # The call that makes a persistent request is collective itself, and may block.
    if (has["nonblocking"])
        before = before "pcntr_mpi_collective_begins(" field[row, 4] ")"
    else
        before = before "pcntr_mpi_meet(thread, " field[row, 4] ")"
    if (has["nonblocking"] || has["persistent"])
        succeeded = "pcntr_mpi_collective_requested(thread, $LAST, PCNTR_" (has["nonblocking"] ? "IMMEDIATE" : "PERSISTENT") \
            ", collective, " (bytes == "" ? "NULL" : sized " ? &(uint64_t){" bytes "} : NULL") ")"
    else
        succeeded = (bytes == "" ? "" : "if (" sized ") pcntr_payload_count(pcntr_payload_of(pcntr_current_site(thread)), " \
            bytes ", false); ") "if (timed) pcntr_mpi_met(thread, " \
            (field[row, 6] == "" ? "PCNTR_ROW_COLLECTIVE" : field[row, 6]) ", &collective)"
    wrap_call(before, succeeded, "", "", bytes ~ /VARIED/)
}

# After the arguments come the error code and the length of each string.
function wrap_fortran(symbol,    count, at)
{
    count = arity + 1
    for (at = 1; at <= arity; at++)
        count += types[at] ~ /char/
    entry(symbol, count)
    print "    static void *real;"
    printf "    int (*binding)(%s) = pcntr_mpi_resolve(&real, \"%s\");\n", argument_list(count, "pcntr_word "), symbol
    print "    pcntr_mpi_begin_fortran(PCNTR_CALLER());"
    printf "    int result = binding(%s);\n", argument_list(count, "")
    print "    pcntr_mpi_fortran_caller = 0;\n    return result;\n}"
}

function wrap(row)
{
    # A function without arguments, such as MPI_Buffer_flush, forwards one unused register and so fits the templates.
    arity += arity == 0
    parameters = argument_list(arity, "pcntr_word ")
    arguments = argument_list(arity, "")
    define_call("PCNTR_FIRST_MPI_CALL + PCNTR_HANDWRITTEN_CALLS", field[row, 2])
    printf "typedef int type_%s(%s);\nPCNTR_DECLARE_NEXT(%s);\n", name, parameters, name
    if (field[row, 3] == "call")
        wrap_call(field[row, 4], field[row, 5], field[row, 6], field[row, 7])
    else if (field[row, 3] == "collective")
        wrap_collective(row)
    else
        wrap_transfer(row)

    print "#ifdef PIC\nPCNTR_DECLARE_NEXT(P" name ");"
    entry("P" name, arity)
    print "    return " call_body("P" name) ";\n}"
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
