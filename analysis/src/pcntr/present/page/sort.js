for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const body = heading.closest("table").tBodies[0];
    const numeric = heading.classList.contains("number");
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : numeric;
    const compare = (a, b) =>
      numeric ? a.dataset.number - b.dataset.number : a.textContent.localeCompare(b.textContent, "en", {numeric: true});
    const at = heading.cellIndex;
    const rows = [...body.rows].sort((a, b) => compare(a.cells[at], b.cells[at]) * (descending ? -1 : 1));
    body.append(...rows);
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = descending ? "descending" : "ascending";
  });
}
