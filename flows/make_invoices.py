"""Draw the sample invoices: `python flows/make_invoices.py`. The firms and the amounts are made up."""

from pathlib import Path

from PIL import ExifTags, Image, ImageDraw, ImageFont

ROOT = Path(__file__).parents[1]
INK, PALE = 30, 190
BATCH = [
    ("2026-04-02", "Example Orchards", {"Soil analysis": 420.0, "Report": 84.5}),
    ("2026-04-09", "Sample Vineyard", {"Field survey": 651.0, "Water test": 129.9, "Report": 84.5}),
    ("2026-04-21", "Demo Nursery", {"Water test": 259.8}),
    ("2026-05-06", "Example Orchards", {"Field survey": 325.5, "Drone mapping": 1180.0}),
    ("2026-05-18", "Sample Vineyard", {"Soil analysis": 840.0, "Report": 169.0}),
]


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


def as_photo(page: Image.Image, path: Path) -> None:
    """As a phone takes it: grey, askew, and stored on its side with a tag that says so."""
    photo = page.point(lambda it: it * 0.85).rotate(3, Image.Resampling.BICUBIC, expand=True, fillcolor=150)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    photo.rotate(90, expand=True).save(path, "JPEG", quality=60, exif=exif)


def main() -> None:
    lines = {"Soil analysis": 840.0, "Field survey": 325.5, "Report": 84.5}
    invoice("2026-0042", "2026-03-14", "Example Orchards", lines).save(ROOT / "flows/invoice.png", optimize=True)
    folder = ROOT / "notebooks/invoices"
    folder.mkdir(exist_ok=True)
    *scans, last = [invoice(f"2026-{number:04}", *it) for number, it in enumerate(BATCH, 51)]
    for number, page in enumerate(scans, 1):
        page.save(folder / f"scan-{number}.png", optimize=True)
    as_photo(last, folder / "snapshot.jpg")


if __name__ == "__main__":
    main()
