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

function begin_body(qualifiers, enter)
{
    printf "static %s int body_%s(%s, type_%s *real, uintptr_t caller)\n{\n", qualifiers, name, parameters, name
    printf "    struct pcntr_thread *thread = %s(&call_%s, caller);\n", enter, name
    printf "    if (!thread)\n        return real(%s);\n", arguments
}

function end_body()
{
    print "    pcntr_leave(thread);\n    return result;\n}"
}

function call_body(symbol)
{
    return "body_" name "(" arguments ", PCNTR_NEXT(" symbol ", " name "), PCNTR_CALLER())"
}

function wrap_transfer(row,    what)
{
    what = expand("(struct pcntr_mpi_transfer){" field[row, 4] ", PCNTR_" toupper(field[row, 2]) "}")
    begin_body("__attribute__((noinline))", "pcntr_mpi_enter_slowly")
    print "    uint64_t entered_ns = thread->waits ? pcntr_now() : 0;"
    printf "    int result = real(%s);\n", arguments
    printf "    if (result == MPI_SUCCESS)\n        pcntr_mpi_count(thread, %s, %s, entered_ns);\n", what,
        field[row, 5] == "" ? "NULL" : expand(field[row, 5])
    end_body()

    if (field[row, 5] != "") {
        entry(name, arity)
        print "    return " call_body(name) ";\n}"
        return
    }
    if (name ~ /^MPI_(Put|Get|Accumulate)$/) {
        print "#if PCNTR_MPI_HAS_FAST_ENTRY"
        printf "PCNTR_MPI_FAST_ENTRY(%s, %d, PCNTR_%s)\n", name, arity, toupper(field[row, 2])
        printf "__attribute__((used)) static int portable_%s(%s)\n{\n#else\n", name, parameters
        entry(name, arity)
        print "#endif"
    } else {
        entry(name, arity)
    }
    print "    struct pcntr_thread *thread = pcntr_self;"
    printf "    if (pcntr_mpi_count_fast(thread, id_%s, PCNTR_CALLER(), %s))\n", name, what
    printf "        return pcntr_mpi_leave(thread, PCNTR_KNOWN_NEXT(%s)(%s));\n", name, arguments
    print "    return " call_body(name) ";\n}"
}

# The table's code is compiled twice, so that PCNTR_WAITS costs one branch while it is off.
function wrap_call(row,    rest)
{
    rest = parameters ", type_" name " *real, struct pcntr_thread *thread"
    printf "PCNTR_INLINE int run_%s(%s, bool timed)\n{\n", name, rest
    statement("if (timed) pcntr_waits_enter(thread)")
    statement(field[row, 4])
    printf "    int result = real(%s);\n", arguments
    statement("if (timed) pcntr_waits_return(thread)")
    if (field[row, 5] != "")
        statement("if (result == MPI_SUCCESS) { " field[row, 5] "; }")
    statement(field[row, 6])
    end_body()
    printf "static __attribute__((noinline)) int timed_%s(%s)\n{\n", name, rest
    printf "    return run_%s(%s, real, thread, true);\n}\n", name, arguments
    begin_body("inline", "pcntr_mpi_enter")
    printf "    if (PCNTR_UNLIKELY(thread->waits))\n        return timed_%s(%s, real, thread);\n", name, arguments
    printf "    return run_%s(%s, real, thread, false);\n}\n", name, arguments
    entry(name, arity)
    print "    return " call_body(name) ";\n}"
}

# After the arguments come the error code and the length of each string.
function wrap_fortran(symbol,    count, at)
{
    count = arity + 1
    for (at = 1; at <= arity; at++)
        count += types[at] ~ /char/
    entry(symbol, count)
    print "    static void *real;"
    printf "    int (*binding)(%s) = pcntr_resolve(&real, \"%s\");\n", argument_list(count, "pcntr_word "), symbol
    print "    uintptr_t outer = pcntr_mpi_begin_fortran(PCNTR_CALLER());"
    printf "    int result = binding(%s);\n", argument_list(count, "")
    print "    pcntr_mpi_fortran_caller = outer;\n    return result;\n}"
}

function wrap(row)
{
    parameters = argument_list(arity, "pcntr_word ")
    arguments = argument_list(arity, "")
    define_call("PCNTR_FIRST_MPI_CALL + PCNTR_HANDWRITTEN_CALLS", field[row, 2], field[row, 3] == "atomic", 0)
    printf "typedef int type_%s(%s);\nPCNTR_DECLARE_NEXT(%s);\n", name, parameters, name
    if (field[row, 3] == "call")
        wrap_call(row)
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
