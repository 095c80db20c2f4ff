"""What people really have: turned pages, PDFs, photos and other scripts, read with the real engines."""

import errno
import io
import os
import shutil
import subprocess
import sys
import zlib

import psutil
import pypdfium2
import pytest
from PIL import Image, ImageDraw

from bills import pdf_of, picture_of
from flows import FIXTURES, ROOT
from urirepair_magic.core.routes.outcome import StepError
from urirepair_magic.core.workspace import Workspace
from urirepair_magic.frontends.card.card import card
from urirepair_magic.packs.scans import document as pdf
from urirepair_magic.packs.scans.document import open_document
from urirepair_magic.packs.scans.layout import UNREAD
from urirepair_magic.packs.scans.reading import read_document

pytestmark = pytest.mark.slow

OCR = "llm://host/vision/command/ocr"
SCANS = FIXTURES / "scans"
BILL = "Example Bakery\nRye bread\t4.20\nApple cake\t3.10\nTotal\t7.30"
TEXT = BILL.replace("\t", " ")


def read(source):
    return read_document(open_document(source, Workspace()))


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def blank_pdf(pages):
    document, file = pypdfium2.PdfDocument.new(), io.BytesIO()
    for _ in range(pages):
        document.new_page(595, 842)
    document.save(file)
    return file.getvalue()


def bare_pdf(content, font=b"", more=b""):
    """One page, from its packed drawing commands."""
    return (
        b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Count 1/Kids[3 0 R]>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 100]/Contents 4 0 R/Resources<</Font<</F"
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica%b>>>>>>>>endobj\n"
        b"4 0 obj<</Length %d/Filter/FlateDecode>>stream\n%b\nendstream endobj\n%b\ntrailer<</Root 1 0 R>>"
    ) % (font, len(content), content, more)


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_a_turned_scan_is_read_and_shown_upright(angle):
    page = picture_of(BILL)
    reading = read(page.rotate(angle, expand=True))
    assert (reading.text, reading.pages[0].image.size) == (TEXT, page.size)


@pytest.mark.parametrize("angle", [0, 90, 180, 270])
def test_a_pdf_is_read_from_its_text_layer_whichever_way_it_runs(angle):
    result = read(pdf_of(BILL, "Żółć, Привет και αντίο", angle=angle)).result
    assert result["pages"] == [TEXT, "Żółć, Привет και αντίο"]
    assert (result["model"], result["confidence"]) == ("text layer", 1)


def test_a_scanned_pdf_is_read_page_by_page_and_a_blank_one_keeps_its_place():
    pages = [picture_of(BILL), Image.new("RGB", (400, 300), "white"), picture_of(BILL).rotate(90, expand=True)]
    result = read(saved(pages[0], "PDF", save_all=True, append_images=pages[1:], resolution=200)).result
    assert (result["pages"], result["model"]) == ([TEXT, "", TEXT], "rapidocr")


def test_a_typed_stamp_does_not_hide_the_scan_under_it():
    reading = read(pdf_of("Paid in full", behind=picture_of("\tTotal 7.30\nThank you")))
    assert reading.text == "Paid in full Total 7.30\nThank you"


def cut_out(words):
    return picture_of(words).crop((36, 38, 50 + 14 * len(words), 72))


def fields(bench, scan):
    payload = {"image_from": "vars.scan", "schema": {"properties": {"total": {"type": "number"}}}}
    run = bench.with_options(allow="*").run({"uri": OCR, "payload": payload}, True, {"scan": scan})
    return run.answer["response"], run.answer["data"]["total"], run.needs_checking


def test_a_small_picture_on_a_typed_page_is_read(bench):
    assert fields(bench, pdf_of(BILL, pasted=(cut_out("Acme Ltd"), 40, 0))) == (f"Acme Ltd\n{TEXT}", 7.3, False)
    below = pdf_of(BILL, pasted=(cut_out("Total due 9.80"), 40, 220))
    assert fields(bench, below) == (f"{TEXT}\nTotal due 9.80", 7.3, True)
    over = pdf_of(BILL, pasted=(cut_out("9.80"), 416, 146))
    assert fields(bench, over) == (TEXT.replace("7.30", "9.80"), 9.8, True)


def test_an_emblem_and_a_barcode_are_no_writing():
    picture = Image.new("RGB", (320, 70), "white")
    ImageDraw.Draw(picture).ellipse((0, 0, 69, 69), outline="navy", width=8)
    for left in range(130, 310, 7):
        ImageDraw.Draw(picture).line((left, 10, left, 60), "black", 1 + left % 4)
    reading = read(pdf_of(BILL, pasted=(picture, 40, 300)))
    assert (reading.text, reading.remark_on_text, reading.result["model"]) == (TEXT, None, "text layer")


def test_fine_print_on_a_large_page_is_found():
    page = Image.new("RGB", (1680, 2376), "white")
    page.paste(picture_of("Rye bread"), (0, 0))
    page.paste(picture_of("Total 4.20"), (1400, 2250))
    page.paste(picture_of("Late fee 38.65").reduce(4), (600, 1200))
    assert "38.65" in read(page).text


def test_columns_of_prose_have_a_remark():
    row = "so we all go to it\tas it is to be so\n"
    assert "were read across" in read(pdf_of(row * 4)).remark_on_text


def test_a_scanners_own_text_gives_way_where_other_digits_are_seen():
    hidden = pdf_of(BILL.replace("7.30", "7.80"), behind=picture_of(BILL), alpha=0)
    scores = {piece.text: piece.score for line in read(hidden).lines for piece in line.pieces}
    assert scores["7.30"] < 0.9 < scores["4.20"]


def test_a_font_that_misnames_its_letters_is_not_believed():
    shifted = b"1 begincodespacerange<00><FF>endcodespacerange 1 beginbfrange<21><70><4E00>endbfrange"
    names = b"5 0 obj<</Length %d>>stream\n%b\nendstream endobj" % (len(shifted), shifted)
    content = zlib.compress(b"BT /F 16 Tf 30 50 Td (Amount paid 48.20) Tj ET")
    assert read(bare_pdf(content)).result["model"] == "text layer"
    result = read(bare_pdf(content, b"/ToUnicode 5 0 R", names)).result
    assert (result["response"], result["model"]) == ("Amount paid 48.20", "rapidocr")


def test_what_was_typed_into_a_form_is_read():
    assert read((SCANS / "form.pdf").read_bytes()).text == "Invoice no: 77\nTotal 48.20"


def test_a_phones_heic_photo_is_read():
    assert read((SCANS / "phone.heic").read_bytes()).text == read((ROOT / "flows/invoice.png").read_bytes()).text


@pytest.mark.parametrize("given", [bytes, lambda content: Image.open(io.BytesIO(content))], ids=["file", "PIL"])
def test_each_page_of_a_tiff_is_read(given):
    content = saved(picture_of(BILL), "TIFF", save_all=True, append_images=[picture_of("Second page")])
    assert read(given(content)).result["pages"] == [TEXT, "Second page"]


def test_each_frame_of_an_animation_is_read():
    frames = picture_of("Page one"), picture_of("Page two")
    assert read(saved(frames[0], "GIF", save_all=True, append_images=frames[1:])).text == "Page one\n\nPage two"


def test_white_text_on_transparency_is_read():
    assert read(picture_of(BILL, ink="white", paper=(255, 255, 255, 0))).text == TEXT


def test_a_lone_line_on_an_empty_page_is_found():
    page = Image.new("RGB", (1680, 2376), "white")
    page.paste(picture_of("Total due 99.50"), (300, 900))
    assert read(page).text == "Total due 99.50"


@pytest.mark.parametrize("words", ["Итого к оплате", "Σύνολο πληρωμής", "Благодарим за покупку"])
def test_a_script_that_the_engine_lacks_is_flagged(words):
    reading = read(picture_of(f"Example Bakery\n{words} 7.30"))
    assert UNREAD in reading.text.splitlines()[1]
    assert "could not be read" in reading.remark
    assert reading.result["confidence"] < 0.9


def test_dots_and_rules_are_not_taken_for_unread_writing():
    assert read(picture_of("Rye bread .................. 4.20\n--------------------\nTotal 4.20")).remark is None


def test_a_page_that_would_fill_the_memory_is_stopped_outside_the_kernel():
    packer, shapes = zlib.compressobj(1), b"0 0 1 1 re f\n" * 100_000
    bomb = bare_pdf(b"".join(packer.compress(shapes) for _ in range(200)) + packer.flush())
    before = psutil.Process().memory_info().rss
    with pytest.raises(StepError, match="within 30 seconds and 1,000 MB") as caught:
        read(bomb)
    assert caught.value.code == "limit"
    assert psutil.Process().memory_info().rss - before < 100_000_000


def test_a_pdfs_process_that_has_died_is_explained_on_windows_too(monkeypatch):
    class BrokenPipe(io.BytesIO):
        def write(self, content):
            raise OSError(errno.EINVAL, "Invalid argument")

    class Dead(subprocess.Popen):
        def __init__(self, *given, **named):
            super().__init__(*given, **named)
            self.kill()
            self.stdin.close()
            self.stdin = BrokenPipe()

    monkeypatch.setattr(subprocess, "Popen", Dead)
    with pytest.raises(StepError, match="cannot be opened within"):
        read(pdf_of(BILL))


def test_a_page_that_takes_too_long_is_stopped(monkeypatch):
    monkeypatch.setattr(pdf, "SECONDS_A_PAGE", 0)
    with pytest.raises(StepError, match="cannot be opened within"):
        read(pdf_of(BILL))


def test_bad_pdfs_are_named_and_the_rest_of_their_folder_is_read(bench, workspace):
    good = pdf_of(BILL)
    files = {"a-cut.pdf": good[:900], "c-long.pdf": blank_pdf(1000), "d-good.pdf": good, "e-empty.pdf": b""}
    for name, content in files.items():
        (workspace / name).write_bytes(content)
    shutil.copy(SCANS / "encrypted.pdf", workspace / "b-locked.pdf")
    flow = """
    allow: llm://*
    steps:
      - {id: files, uri: file://host/folder/query/list, payload: {pattern: '*.pdf'}}
      - {id: read, uri: llm://host/vision/command/ocr, for_each: files.result.paths, catch: continue,
         payload: {image_from: item}}
    """
    run = bench.run(flow, execute=True)
    assert [result["response"] for result in run.results["read"]] == [TEXT]
    cut, locked, long, _, empty = (picture["error"] for picture in run.pictures)
    assert cut == "The PDF a-cut.pdf is damaged."
    assert locked == "The PDF b-locked.pdf is encrypted."
    assert long == "c-long.pdf has 1,000 pages, and the limit is 100."
    assert empty == "e-empty.pdf is empty."


@pytest.mark.parametrize("words", ["Итого к оплате 7.30", "Customer: ООО Ромашка"], ids=["unread", "as Latin"])
def test_another_script_keeps_the_card_from_being_green(bench, words):
    step = "{id: read, uri: llm://host/vision/command/ocr, payload: {image_from: vars.page}}"
    page = picture_of(f"Example Bakery\n{words}")
    run = bench.run(f"{{allow: llm://*, steps: [{step}]}}", execute=True, variables={"page": page})
    assert "? Ran, but check it" in card(run)
    assert "the remark on step read" in card(run)


def test_no_dependency_calls_home(workspace):
    code = f"""
import os, sys
def hear(event, arguments):
    if event == "socket.connect" or (event == "import" and arguments[0] == "onnxruntime"):
        print(event, os.environ.get("ORT_DISABLE_TELEMETRY"))
    if event == "import" and arguments[0] == "onnxruntime" and "ORT_DISABLE_TELEMETRY" not in os.environ:
        os._exit(1)
sys.addaudithook(hear)
from urirepair_magic import Workbench
step = dict(uri="llm://host/vision/command/ocr", payload=dict(image_from="vars.scan"))
print(Workbench(allow="*").run(step, True, dict(scan=open({str(ROOT / "flows/invoice.png")!r}, "rb").read())).status)
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True) == "import 1\ndone\n"
