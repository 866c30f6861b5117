"""Prints results as the manual has them."""

Table = dict[str, dict[str, str]]


def show(title: str, table: Table) -> None:
    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    print(f"| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for label, row in table.items():
        print(f"| {label} | {' | '.join(row.get(column, '') for column in columns)} |")
    print(flush=True)
