# Makes the lines of `pcntr-exec --safe-list` from safe_actions.def and safe_list.def, as the C preprocessor expands
# them in Makefile.include. No compiled program does this, since it could not run where pcntr is cross-compiled.
BEGIN { FS = " *@@ *"; OFS = "\t" }

# The text of one or more adjacent string literals.
function text(literals,    result, at, character, inside) {
    for (at = 1; at <= length(literals); at++) {
        character = substr(literals, at, 1)
        if (character == "\"")
            inside = !inside
        else if (inside)
            result = result (character == "\\" ? substr(literals, ++at, 1) : character)
    }
    return result
}

$2 == "action" { action[$3] = text($4) OFS text($5) }
$2 == "safe" { print action[$3], text($4), $5 "." $6, $7 "." $8, text($9) }
