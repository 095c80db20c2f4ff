"""Bills from text, in which a tab parts the columns: as lines with their places, as a picture and as a PDF."""

import io

from urirepair_magic.packs.scans.layout import Piece, printed_lines

LETTER, ROW, COLUMN = 12, 36, 380
"""In pixels."""


def _cells(text):
    for row, line in enumerate(text.strip("\n").splitlines()):
        for column, words in enumerate(line.split("\t")):
            if words.strip():
                yield 40 + column * COLUMN, 40 + row * ROW, words.strip()


def lines_of(text, smudged=()):
    """Each piece that is in `smudged` has been read with a low confidence."""
    pieces = []
    for left, top, words in _cells(text):
        right, bottom = left + LETTER * len(words), top + 24
        corners = [[left, top], [right, top], [right, bottom], [left, bottom]]
        pieces.append(Piece(corners, words, [0.7 if words in smudged else 1] * len(words)))
    return printed_lines(pieces, 0)


def _size(text):
    cells = list(_cells(text))
    return max(left + 16 * len(words) for left, _, words in cells) + 60, cells[-1][1] + 80


def picture_of(text, ink="black", paper="white"):
    from matplotlib.font_manager import findfont
    from PIL import Image, ImageDraw, ImageFont

    image = Image.new("RGB" if isinstance(paper, str) else "RGBA", _size(text), paper)
    for left, top, words in _cells(text):
        ImageDraw.Draw(image).text((left, top), words, ink, ImageFont.truetype(findfont("DejaVu Sans"), 24))
    return image


def pdf_of(*pages, angle=0, behind=None, pasted=None, **style):
    """With a text layer. `behind` is a picture that fills each page, and `pasted` a small one with its left and top."""
    import matplotlib
    from matplotlib.backends.backend_pdf import PdfPages
    from matplotlib.figure import Figure
    from matplotlib.transforms import Affine2D

    file = io.BytesIO()
    with matplotlib.rc_context({"pdf.fonttype": 42}), PdfPages(file, metadata={"CreationDate": None}) as pdf:
        for text in pages:
            width, height = behind.size if behind else (max(_size(text)),) * 2
            figure = Figure(figsize=(width / 144, height / 144), dpi=144)
            if behind:
                figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[], yticks=[]).imshow(behind)
            turn = Affine2D().rotate_deg_around(0.5, 0.5, angle)
            for left, top, words in _cells(text):
                place = turn.transform((left / width, 1 - (top + 22) / height))
                figure.text(*place, words, size=12, rotation=angle, rotation_mode="anchor", parse_math=False, **style)
            if pasted:
                picture, left, top = pasted
                place = (
                    left / width,
                    1 - (top + picture.height) / height,
                    picture.width / width,
                    picture.height / height,
                )
                figure.add_axes(place, frameon=False, xticks=[], yticks=[], zorder=5).imshow(picture)
            pdf.savefig(figure)
    return file.getvalue()
