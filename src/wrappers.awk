# The part of the wrapper generators that is the same for every runtime.
#
#   awk -f wrappers.awk -f SOURCE/wrappers.awk TABLE PREPROCESSED_HEADER
#
# It reads a source's table, finds the functions that the runtime's own header declares, and calls the source's wrap()
# for each that a row of the table matches. A row is: name patterns, kind, template, then the template's fields, apart
# by " | ". A row that starts with "set" names a list of words, which {NAME} stands for in patterns.
#
# A row that starts with "trait" gives one of core/traits.def to the calls that its patterns match, except for those that
# its further patterns match. There, @KIND matches the calls of a kind.
#
# A row that starts with "shortcut" gives a way past the general wrapper (see core/shortcut.h): name patterns, a condition,
# what to do before the call, and after it. Its code has `site` and `thread`, and afterwards `result`. A call takes the
# first such row whose condition holds. Rows that start with "second" come next, in a function of their own, so that
# their code costs the first ones no registers. Rows that start with "fast" are MPI's; see its table.

function trim(text)
{
    gsub(/^[ \t]+|[ \t]+$/, "", text)
    return text
}

# gsub, without a meaning for & or \ in the replacement.
function replace(text, from, to,    at, done)
{
    done = ""
    while ((at = index(text, from)) > 0) {
        done = done substr(text, 1, at - 1) to
        text = substr(text, at + length(from))
    }
    return done text
}

function as_pattern(words,    set)
{
    gsub(/ +/, "|", words)
    for (set in sets)
        words = replace(words, set, "(" sets[set] ")")
    return "^(" words ")$"
}

function read_row(line,    fields, count, at, set)
{
    count = split(line, fields, / +[|] +/)
    if (fields[1] ~ /^set /) {
        set = "{" substr(fields[1], 5) "}"
        gsub(/ +/, "|", fields[2])
        sets[set] = sets[set] (sets[set] == "" ? "" : "|") fields[2]
        read_set(fields[2], fields[3])
        return
    }
    if (fields[1] ~ /^trait /) {
        trait_name[++traits] = substr(fields[1], 7)
        trait_of[traits] = as_pattern(fields[2])
        trait_not_of[traits] = as_pattern(count > 2 ? fields[3] : "-")
        return
    }
    rows++
    for (at = 2; at <= count; at++)
        field[rows, at] = fields[at] == "-" ? "" : fields[at]
    if (match(fields[1], /^(shortcut|second|fast) +/)) {
        tier[rows] = trim(substr(fields[1], 1, RLENGTH))
        fields[1] = substr(fields[1], RLENGTH + 1)
    }
    pattern[rows] = as_pattern(fields[1])
}

function without_attributes(text,    start, at, depth, character)
{
    while (match(text, /__(attribute|asm)__ *[(]/)) {
        start = RSTART
        depth = 1
        for (at = RSTART + RLENGTH; depth > 0 && at <= length(text); at++) {
            character = substr(text, at, 1)
            depth += (character == "(") - (character == ")")
        }
        text = substr(text, 1, start - 1) " " substr(text, at)
    }
    return text
}

# A parameter without its name, and with arrays as pointers.
function type_of(parameter,    stars)
{
    stars = sub(/\[.*$/, "", parameter) ? " *" : ""
    parameter = trim(parameter)
    if (parameter ~ /[ *][A-Za-z_][A-Za-z0-9_]*$/ &&
        parameter !~ /[ *](char|short|int|long|float|double|_Complex|size_t|ptrdiff_t)$/)
        sub(/[A-Za-z_][A-Za-z0-9_]*$/, "", parameter)
    return trim(parameter) stars
}

# Sets has[] by the traits' names.
function find_traits(kind,    at)
{
    for (at = 1; at <= traits; at++)
        has[trait_name[at]] = (name ~ trait_of[at] || kind ~ trait_of[at]) && name !~ trait_not_of[at]
}

# Sets name, returns, arity and types[], and wraps the function if the table has it.
function read_declaration(text,    list, parameters, at, row)
{
    sub(/^.*[{}]/, "", text)
    if (text ~ /typedef|static/ || !match(text = without_attributes(text), /[A-Za-z_][A-Za-z0-9_]* *[(]/))
        return
    name = trim(substr(text, RSTART, RLENGTH - 1))
    returns = substr(text, 1, RSTART - 1)
    list = substr(text, RSTART + RLENGTH)
    for (row = 1; row <= rows && (row in tier || name !~ pattern[row]); row++)
        continue
    if (row > rows || name in wrapped)
        return
    gsub(/extern|_Noreturn|__extension__/, "", returns)
    returns = trim(returns)
    sub(/[)] *$/, "", list)
    arity = trim(list) == "void" ? 0 : split(list, parameters, ",")
    for (at = 1; at <= arity; at++)
        types[at] = type_of(parameters[at])
    wrapped[name] = 1
    find_traits("@" field[row, 2])
    wrap(row)
    calls++
}

# "a1, a2, ..." up to `count`, each after `type`, or after its own type if that is "declared".
function argument_list(count, type,    at, list)
{
    list = ""
    for (at = 1; at <= count; at++)
        list = list (at > 1 ? ", " : "") (type == "declared" ? types[at] " " : type) "a" at
    return list == "" && type != "" ? "void" : list
}

function define_call(first_id, kind,    at, bits)
{
    bits = "0"
    for (at = 1; at <= traits; at++)
        if (has[trait_name[at]])
            bits = bits " | PCNTR_CALL_" toupper(trait_name[at])
    printf "\nenum { id_%s = %s + %d };\n", name, first_id, calls
    printf "static const struct pcntr_call call_%s = {\"%s\", \"%s\", id_%s, %s};\n", name, name, kind, name, bits
}

function end_synchronization()
{
    printf "    if (pcntr_call_has(&call_%s, PCNTR_CALL_SYNCHRONIZES)) {\n", name
    print "        pcntr_transfer_may_end(thread);\n        pcntr_batches_synchronized(thread);\n    }"
}

function end_meeting(sizes_vary)
{
    if (has["meets"] && !has["nonblocking"])
        print "    pcntr_meeting_ends(thread, " (sizes_vary ? "false" : "true") ");"
}

function has_shortcuts(which,    row)
{
    for (row in tier)
        if (tier[row] == which && name ~ pattern[row])
            return 1
    return 0
}

# For a function that has `caller`. What comes between these two has `thread` and `site`, if `test` holds of the site.
function begin_fast_path(test)
{
    print "    struct pcntr_thread *thread = pcntr_self;"
    printf "    struct pcntr_site *site = pcntr_cached_site(thread, id_%s, caller);\n", name
    printf "    if (%s(site, caller)) {\n", test
}

# Taking the same address from the site leaves the fast path one more register.
function end_fast_path()
{
    print "        caller = site->address;\n    }"
}

# The rows of one tier. `real_call` is the statement that forwards, and `otherwise` what an open site does next.
function print_shortcuts(which, real_call, otherwise,    row)
{
    begin_fast_path("pcntr_shortcut_is_open")
    for (row = 1; row <= rows; row++) {
        if (!(row in tier) || tier[row] != which || name !~ pattern[row])
            continue
        printf "        if (PCNTR_LIKELY(%s) && pcntr_shortcut_enter(thread, site)) {\n", expand(field[row, 2])
        printf "            %s;\n            %s;\n", expand(field[row, 3]), real_call
        printf "            thread = site->thread;\n            %s;\n", expand(field[row, 4])
        printf "            pcntr_leave(site->thread);\n            return%s;\n        }\n", returns == "void" ? "" : " result"
    }
    if (otherwise == "")
        end_fast_path()
    else
        print "        caller = site->address;\n" otherwise "    }"
}

FNR == NR {
    if ($0 !~ /^ *(#|$)/)
        read_row($0)
    next
}

!/^#/ {
    # A string in an attribute can hold anything, and a semicolon ends a declaration.
    gsub(/"([^"\\]|\\.)*"/, "")
    gsub(/[ \t]+/, " ")
    pieces = split($0, piece, ";")
    for (piece_at = 1; piece_at <= pieces; piece_at++) {
        declaration = declaration " " piece[piece_at]
        if (piece_at < pieces) {
            read_declaration(declaration)
            declaration = ""
        }
    }
}

END {
    if (calls == 0) {
        print "wrappers.awk: the runtime's header declares nothing that the table has" | "cat >&2"
        exit 1
    }
    finish()
}
