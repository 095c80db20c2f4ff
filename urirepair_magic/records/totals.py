"""What people call a row that sums up the others."""

_TOTALS = {"total", "totals", "grand total", "sum", "all", "suma", "razem", "łącznie", "ogółem"}
"""pandas calls its margins All."""


def is_total(label: str) -> bool:
    return label.strip(" :").lower() in _TOTALS
