"""Draw the sample invoices: `python flows/make_invoices.py`. The firms and the amounts are made up."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

ROOT = Path(__file__).parents[1]
INK, PALE = 30, 190


def invoice(number: str, date: str, customer: str, lines: dict[str, float]) -> Image.Image:
    page = Image.new("L", (720, 480), "white")
    pen = ImageDraw.Draw(page)

    def row(top: int, left: str, right: str = "", size: int = 24) -> None:
        font = ImageFont.load_default(size)
        pen.text((48, top), left, INK, font)
        pen.text((672, top), right, INK, font, anchor="ra")

    row(40, f"Invoice {number}", size=40)
    row(112, f"Date: {date}")
    row(150, f"Customer: {customer}")
    pen.line((48, 208, 672, 208), PALE, 2)
    for index, (item, price) in enumerate(lines.items()):
        row(232 + 42 * index, item, f"{price:.2f}")
    pen.line((48, 372, 672, 372), PALE, 2)
    row(396, "Total", f"{sum(lines.values()):.2f} EUR", size=32)
    return page


def main() -> None:
    lines = {"Soil analysis": 840.0, "Field survey": 325.5, "Report": 84.5}
    invoice("2026-0042", "2026-03-14", "Example Orchards", lines).save(ROOT / "flows/invoice.png", optimize=True)


if __name__ == "__main__":
    main()
