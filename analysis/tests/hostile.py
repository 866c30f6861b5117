"""A run whose every piece of text tries to be something else."""

MARKUP = '</script></title><img src=x onerror="alert(1)">&amp;{{ 7*7 }}$x^$ é'
FORMULA = "=HYPERLINK(\"x\",'y')"
LINES = "two\nEVENT_TYPE\x1b[2J"
LINES_SHOWN = r"two\nEVENT_TYPE\x1b[2J"
PHASES = (MARKUP, FORMULA, LINES)
COMMAND = [f"./{FORMULA}", MARKUP]


def hostile_run(handmade):
    """Two PEs. In each 20 ms phase PE p puts 10 (p + 1) words to the other; PE 1 starts 5 ms after PE 0."""
    made = handmade(2)
    for pe in made:
        pe.metadata |= {"command": COMMAND, "host": f"<b>host{pe.pe}"}
        pe.metadata["modules"][0]["path"] = "/nowhere/<i>$app^$"
        for clock in ("monotonic_ns", "realtime_ns"):
            pe.metadata["clock"]["start"][clock] += 5_000_000 * pe.pe
        puts = 10 * (pe.pe + 1)
        for phase, name in enumerate(PHASES, 1):
            pe.phase(20 * phase, phase, name)
            done = puts * phase
            pe.sample(20 * phase + 5, issued_write=done, bytes_written=8 * done, ops_q0=done, peak_pending_write=puts)
            pe.sample(20 * phase + 10, completed_write=done, peak_pending_write=puts)
            pe.peer(1 - pe.pe, phase, writes=puts, bytes_written=8 * puts)
            pe.site(phase=phase, calls=puts, bytes=8 * puts, ns=5_000_000, order=[1 - pe.pe], sizes={"8": puts})
            pe.sites["phases"].append({"phase": phase, "entries": 1, "ns": 20_000_000, "library_ns": 5_000_000})
        pe.phase(80, 0)
        pe.sites["phases"].append({"phase": 0, "entries": 1, "ns": 40_000_000, "library_ns": 0})
    return made
