import re
from base64 import b64encode
from datetime import datetime
from email.message import EmailMessage
from io import BytesIO
from zipfile import ZipFile

import pytest
from openpyxl import Workbook
from openpyxl.xml.constants import DRAWING_NS, REL_NS
from PIL import Image

from tests.support.documents import docx, encrypted_pdf, joined_pdf, pdf, picture, text_pdf
from workbench.core.attachments import Attachment
from workbench.documents.formats import media_type_of, read_pages
from workbench.documents.pages import UnreadableFileError


def pages_of(name, data, encoding=None):
    return read_pages(data, media_type_of(data, name), encoding)


def text_of(name, data, encoding=None):
    return "\n".join(page.text for page in pages_of(name, data, encoding))


def test_a_table_keeps_its_rows_and_columns_though_it_was_drawn_column_by_column():
    columns = {
        50: ["Item", "Rent for May", "Refund"],
        250: ["Debit", "900.00", ""],
        350: ["Credit", "", "45.10"],
    }
    cells = [(x, 50 + 14 * row, text) for x, texts in columns.items() for row, text in enumerate(texts)]
    header, rent, refund = text_of("statement.pdf", pdf(cells)).splitlines()
    assert (rent.split("  ")[0], refund.split()) == ("Rent for May", ["Refund", "45.10"])
    assert rent.index("900.00") == header.index("Debit")
    assert refund.index("45.10") == header.index("Credit")


def test_what_was_typed_into_a_form_stands_beside_its_caption():
    form = pdf([(50, 50, "Name:"), (50, 80, "Town:")], fields=[(150, 50, "Acme Ltd"), (150, 80, "Ely")])
    lines = [line.split() for line in text_of("form.pdf", form).splitlines() if line]
    assert lines == [["Name:", "Acme", "Ltd"], ["Town:", "Ely"]]


def test_only_the_scanned_page_of_a_pdf_becomes_a_picture():
    pages = pages_of("mixed.pdf", joined_pdf(text_pdf("Cover", ""), picture(kind="PDF")))
    assert [(page.text, page.picture is not None) for page in pages] == [
        ("Cover", False),
        ("", False),
        ("", True),
    ]
    darkest, _ = Image.open(BytesIO(pages[2].picture.data)).convert("L").getextrema()
    assert darkest < 128


def test_a_word_file_keeps_its_table_and_its_letterhead():
    data = docx("Invoice 7", table=[("Item", "Price"), ("Nails_5*", "3.20")], header="Acme Ltd")
    assert text_of("a.DOCX", data) == (
        "Acme Ltd\n\nInvoice 7\n\n| Item | Price |\n| --- | --- |\n| Nails_5* | 3.20 |"
    )


def clause(text, level=None, *, numbered_list=1, style=None):
    settings = f'<w:pStyle w:val="{style}"/>' if style else ""
    if level is not None:
        settings += f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{numbered_list}"/></w:numPr>'
    return f"<w:p><w:pPr>{settings}</w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>"


def test_a_contract_keeps_the_numbers_of_its_clauses():
    forms = [
        ("decimal", "%1."),
        ("decimal", "%1.%2"),
        ("lowerLetter", "(%3)"),
        ("upperRoman", "%4"),
        ("bullet", "o"),
    ]
    levels = "".join(
        f'<w:lvl w:ilvl="{at}"><w:start w:val="{4 if at == 3 else 1}"/><w:numFmt w:val="{form}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for at, (form, text) in enumerate(forms)
    )
    scheme = '<w:abstractNumId w:val="0"/>'
    numbering = (
        f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum><w:num w:numId="1">{scheme}</w:num>'
        f'<w:num w:numId="2">{scheme}<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
        "</w:num>"
    )
    styles = (
        '<w:style w:type="paragraph" w:styleId="Base"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr>'
        "</w:style>"
        '<w:style w:type="paragraph" w:styleId="Clause"><w:basedOn w:val="Base"/></w:style>'
    )
    body = [
        *(clause("Terms", 0), clause("Prose."), clause("Payment", style="Clause"), clause("Due", 1)),
        *(clause("Cash", 2), clause("Card", 2), clause("Fees", 3), clause("Late", 1), clause("Fine", 2)),
        *(clause("Annex", 0, numbered_list=2), clause("Prices", 0, numbered_list=2), clause("Dot", 4)),
    ]
    *lines, bullet = text_of("a.docx", docx(xml="".join(body), numbering=numbering, styles=styles)).split(
        "\n\n"
    )
    assert lines == [
        *("1. Terms", "Prose.", "2. Payment", "2.1 Due", "(a) Cash", "(b) Card", "IV Fees", "2.2 Late"),
        *("(a) Fine", "1. Annex", "2. Prices"),
    ]
    assert bullet.lstrip("*+- ") == "Dot" != bullet


def test_raised_and_hidden_text_of_a_word_file_is_not_glued_to_a_number():
    runs = {"": "1000", '<w:vertAlign w:val="superscript"/>': "1", "<w:vanish/>": "99"}
    xml = "".join(f"<w:r><w:rPr>{form}</w:rPr><w:t>{text}</w:t></w:r>" for form, text in runs.items())
    assert text_of("a.docx", docx(xml=f"<w:p>{xml}</w:p>")) == "1000<sup>1</sup>"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("$19<sup>99</sup>", "$19<sup>99</sup>"),
        (
            "<table><tr><th>Day<th>Debit<th>Credit<tr><td rowspan=2>1 | 3<td>5<td><tr><td><td>9</table>",
            "| Day | Debit | Credit |\n| --- | --- | --- |\n| 1 \\| 3 | 5 |  |\n| 1 \\| 3 |  | 9 |",
        ),
        (
            'PO:<input value="55"><input type=hidden value=x><input type=checkbox checked>Paid',
            "PO: 55 [x] Paid",
        ),
        ("<select><option>EUR<option selected>GBP</select>", "GBP"),
        ('<body style="display:none">A<p hidden>B</p><p style="DISPLAY: none">C</p>', "A"),
        (
            "<table><tr><td><h1>Order</h1><table><tr><th>Sku<tr><td>A</table></table>",
            "# Order\n\n| Sku |\n| --- |\n| A |",
        ),
        (
            "<table><tr><th>Item<th>Qty<tr><td>Nut<td>2<tr><td><td><table><tr><td>7<td>8</table></table>",
            "| Item | Qty |\n| --- | --- |\n| Nut | 2 |\n| | [Table 1, below] |\n\n"
            "Table 1:\n\n| 7 | 8 |\n| --- | --- |",
        ),
        ("<style>i::before, div > .h, #x{display:none}</style><div>A<p class=h>B</div><p id=x>C", "A"),
        ("<style>.t{display:none} .t.on{display:block}</style><p class='t on'>A<p class=t>B", "A"),
        ("<style>p{display:block} .h{display:none!important}</style><p>A<p class=h>B", "A"),
        ("<style>.h{display:none} @media (min-width:9em){.h{display:block}}</style><p class=h>A", "A"),
        ("<style>@media print{p{display:none}}</style><p>A", "A"),
        ('<table><tr><td style="visibility:hidden">0<td>4</table>', "| | 4 |\n| --- | --- |"),
        ('<div style="display:flex"><span>2</span><span>15.00</span></div>', "2 15.00"),
        ('<div class="flex"><span>2</span><span>15.00</span></div>', "2 15.00"),
        ("<span>1</span><span>5.00</span>", "15.00"),
        ("<summary>1</summary>2<nav>3</nav><footer>4</footer>", "1\n\n2\n\n3\n\n4"),
        ('Injured<img src="tick.png" alt="yes">', "Injured [image: yes]"),
        ("<html><body>A</body></html><p>B</p>", "A\n\nB"),
        ("<font>" * 280 + "A" + "</font>" * 280 + " B", "A B"),
    ],
)
def test_a_web_page_is_read_as_a_browser_shows_it(html, text):
    assert re.sub(" +", " ", text_of("a.html", html.encode())) == re.sub(" +", " ", text)


def test_a_web_page_loses_its_scripts_and_is_read_in_the_encoding_that_it_states():
    html = '<meta charset="iso-8859-1"><script>x()</script><style>p{}</style><h1>Café</h1><img src="data:a">'
    assert text_of("a.html", html.encode("latin-1")) == "# Café"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_the_same_however_it_was_saved(encoding):
    assert text_of("a.csv", "name;sum\r\nZoë;1,5\r\n".encode(encoding)) == "name;sum\nZoë;1,5"


def test_text_in_another_encoding_is_read_once_that_is_named():
    assert text_of("a.txt", "Zoë".encode("cp1252"), "windows-1252") == "Zoë"


@pytest.mark.parametrize(
    ("text", "encoding"), [("請求書", "cp932"), ("청구서", "cp949"), ("Zoë", "mac-roman"), ("Zoë", "utf-32")]
)
def test_a_document_takes_the_encoding_names_that_a_table_takes(text, encoding):
    assert text_of("a.txt", text.encode(encoding), encoding) == text


def test_a_document_in_utf_32_is_refused_with_the_name_to_give():
    with pytest.raises(UnreadableFileError, match="as in --encoding utf-32"):
        text_of("a.txt", "Zoë".encode("utf-32"))


def test_a_page_that_states_a_codec_which_is_not_for_text_is_refused():
    with pytest.raises(UnreadableFileError, match="no text encoding named 'hex'"):
        text_of("a.html", b'<meta charset="hex">Total')


def test_each_sheet_of_a_workbook_is_a_page():
    book = Workbook()
    book.active.append(["Due", datetime.fromisoformat("2026-03-01"), None, 4.5])
    book.create_sheet("Notes").append(["Paid"])
    book.save(buffer := BytesIO())
    texts = [page.text for page in pages_of("a.xlsx", buffer.getvalue())]
    assert texts == ["# Sheet\n\nDue,2026-03-01,,4.5", "# Notes\n\nPaid"]


def test_a_workbook_is_read_as_excel_shows_it():
    book = Workbook()
    book.active.append([7, 0.19, 3.456, 5, 6, 8, "=A1*2"])
    forms = ["00000", "0%", '#,##0.00 "€"', "[$CHF-807] 0.00", "[$-409]0", '_($* #,##0_);_($* "-"_)']
    for cell, form in zip(book.active[1], forms, strict=False):
        cell.number_format = form
    book.create_sheet("Secret").append(["Margin"])
    book["Secret"].sheet_state = "hidden"
    book.save(buffer := BytesIO())
    assert text_of("a.xlsx", buffer.getvalue()) == "# Sheet\n\n00007,19%,3.456 €,5 CHF,6,8 $,=A1*2"


@pytest.mark.parametrize("name", ["bill.pdf", "bill.docx", "bill.xlsx"])
def test_a_damaged_or_encrypted_attachment_is_the_error_of_its_email(name):
    message = EmailMessage()
    message.set_content("Please find our bill attached.")
    message.add_attachment(b"\xd0\xcf\x11\xe0 locked", "application", "octet-stream", filename=name)
    with pytest.raises(UnreadableFileError, match=rf"has the attachment {name}, which .*(damaged|encrypted)"):
        text_of("a.eml", bytes(message))


def test_an_attachment_of_an_unknown_kind_stops_only_an_email_with_nothing_else():
    def email(body):
        message = EmailMessage()
        message.set_content(body)
        message.add_attachment(b"\0", "application", "msword", filename="order.doc")
        return bytes(message)

    body, attachment = pages_of("a.eml", email("Send 5 bolts."))
    assert (body.text, attachment.text) == ("Send 5 bolts.", "Attachment order.doc: could not be read.")
    assert attachment.note.startswith("has the attachment order.doc, which is not a PDF")
    with pytest.raises(UnreadableFileError, match=r"has the attachment order\.doc, which is not a PDF"):
        text_of("a.eml", email(""))


def test_a_signature_is_no_unread_attachment():
    message = EmailMessage()
    message.set_content("Hello")
    message.add_attachment(b"\0", "application", "pkcs7-signature", filename="smime.p7s")
    assert [page.note for page in pages_of("a.eml", bytes(message))] == ["", ""]


def test_the_named_encoding_reaches_the_attachments_that_are_not_utf_8():
    message = EmailMessage()
    message.set_content("Hello")
    for encoding in ("cp1252", "utf-8"):
        message.add_attachment("Müller".encode(encoding), "application", "vnd.ms-excel", filename="a.csv")
    file = Attachment.from_bytes(bytes(message), "a.eml", encoding="cp1252")
    assert (file.text.count("Müller"), file.notes) == (2, [])


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (1234567, '#,##0,"k"', "1234.567 k"),
        (2500000, r"0.0,,\M", "2.5 M"),
        (1234000, "#,##0,", "1234"),
        (1500, '[>=1000000]0.0,,"M";[>=1000]0.0,"k";0', "1.5 k"),
        (-15, '[>=1000000]0.0,,"M";[>=1000]0.0,"k";0', "-15"),
        (20, '0.00" DR";0.00" CR"', "20 DR"),
        (-20, '0.00" DR";0.00" CR"', "20 CR"),
        (-20, '"$"#,##0.00;[Red]"$"#,##0.00', "-20 $"),
        (-20, "#,##0.00_);(#,##0.00)", "-20"),
        (-0.125, "0.0%;(0.0%)", "-12.5%"),
        (0, '0;-0;"nil"', "nil"),
        (7, ";;;", ""),
        (42, '"INV-"0000', "INV-0042"),
        (1234, "00000-0000", "00000-1234"),
        (1200, "0.00E+00", "1200"),
        (1200, "@", "1200"),
        (1.5625, "[h]:mm", "37:30"),
        (8.5 / 24, "hh:mm", "08:30"),
        (8.5 / 24, "hh:mm:ss", "08:30:00"),
        (46000, "mmm yyyy", "2025-12"),
    ],
)
def test_a_number_of_a_workbook_keeps_the_scale_and_sign_that_its_format_gives(value, number_format, text):
    book = Workbook()
    book.active.append(["A", value])
    book.active["B1"].number_format = number_format
    book.save(buffer := BytesIO())
    assert text_of("a.xlsx", buffer.getvalue()) == f"# Sheet\n\nA,{text}"


def test_a_text_box_follows_its_sheet():
    book = Workbook()
    book.active.append(["Total", 5])
    book.save(buffer := BytesIO())
    with ZipFile(buffer, "a") as archive:
        archive.writestr(
            "xl/worksheets/_rels/sheet1.xml.rels",
            f'<Relationships><Relationship Id="a" Type="{REL_NS}/drawing" Target="../box.xml"/>'
            "</Relationships>",
        )
        archive.writestr("xl/box.xml", f'<p xmlns="{DRAWING_NS}"><t>Pa</t><t>id</t></p>')
    assert text_of("a.xlsx", buffer.getvalue()) == "# Sheet\n\nTotal,5\n\nPaid"


def test_a_word_file_keeps_its_tabs_and_the_letters_of_a_symbol_font():
    symbol = '<w:r><w:rPr><w:rFonts w:ascii="Symbol"/></w:rPr><w:t>m&#xF0B1;</w:t></w:r>'
    xml = f"<w:p><w:r><w:t>Dose</w:t><w:tab/><w:tab/><w:t>5</w:t></w:r>{symbol}<w:r><w:t>mg</w:t></w:r></w:p>"
    assert text_of("a.docx", docx(xml=xml)) == "Dose\t\t5μ±mg"


def test_a_word_file_keeps_its_fields_and_a_row_that_starts_further_right():
    def cell(text):
        return f"<w:tc>{clause(text)}</w:tc>"

    field = '<w:p><w:fldSimple w:instr="MERGEFIELD x"><w:r><w:t>Acme</w:t></w:r></w:fldSimple></w:p>'
    indented = f'<w:tr><w:trPr><w:gridBefore w:val="1"/></w:trPr>{cell(9)}</w:tr>'
    text = text_of(
        "a.docx", docx(xml=f"{field}<w:tbl><w:tr>{cell('Day')}{cell('Debit')}</w:tr>{indented}</w:tbl>")
    )
    assert text == "Acme\n\n| Day | Debit |\n| --- | --- |\n|  | 9 |"


def test_text_that_was_typed_onto_a_pdf_is_read():
    typed = b"/Annots [<< /Subtype /FreeText /Rect [50 90 200 102] /Contents (Ely) >>"
    document = text_pdf("Order 7").replace(b"/Annots [", typed)
    assert text_of("a.pdf", document).split() == ["Order", "7", "Ely"]


def test_an_email_goes_on_after_a_file_in_its_text():
    message = EmailMessage()
    message.set_content("Before")
    message.add_attachment(text_pdf("Total 90"), "application", "pdf", filename="a.pdf", disposition="inline")
    message.add_attachment("After", disposition="inline")
    assert text_of("a.eml", bytes(message)) == "Before\n\nAfter\nAttachment a.pdf:\n\nTotal 90"


@pytest.mark.parametrize(("pixels", "is_sent"), [(400, True), (60, False)])
def test_a_pasted_picture_is_sent_and_a_logo_is_not(pixels, is_sent):
    Image.new("RGB", (pixels, pixels)).save(png := BytesIO(), "PNG")
    message = EmailMessage()
    message.set_content("Plain")
    message.add_alternative('Order: <img src="cid:a">', subtype="html")
    message.get_payload(1).add_related(png.getvalue(), "image", "png", cid="<a>")
    page = b'Order: <img src="data:image/png;base64,%s">' % b64encode(png.getvalue())
    for first, *others in (pages_of("a.eml", bytes(message)), pages_of("a.html", page)):
        assert first.text == "Order:"
        assert [each.picture.data for each in others] == ([png.getvalue()] if is_sent else [])


def test_an_email_brings_its_attached_documents():
    message = EmailMessage()
    message["Subject"] = "Rechnung für Mai"
    message.set_content("Grüße, see the file.", charset="latin-1")
    message.add_attachment(text_pdf("Total 90"), "application", "octet-stream", filename="may.pdf")
    message.add_attachment(picture(), "image", "png", filename="receipt.png")
    body, invoice, receipt = pages_of("a.eml", bytes(message))
    assert body.text == "Subject: Rechnung für Mai\n\nGrüße, see the file."
    assert invoice.text == "Attachment may.pdf:\n\nTotal 90"
    assert receipt.picture.data == picture()


def test_a_photograph_is_turned_upright_and_each_frame_of_a_scan_is_a_page():
    exif = Image.Exif()
    exif[0x0112] = 6
    [page] = pages_of("photo.jpg", picture(kind="JPEG", exif=exif))
    assert Image.open(BytesIO(page.picture.data)).size == (200, 300)
    scan = picture(kind="TIFF", save_all=True, append_images=[Image.new("1", (50, 50))])
    assert [page.picture.media_type for page in pages_of("scan.tif", scan)] == ["image/jpeg"] * 2


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        pytest.param("a.pdf", encrypted_pdf, "is encrypted", id="encrypted-pdf"),
        pytest.param("a.pdf", lambda: text_pdf("Total")[:90], "damaged PDF", id="cut-pdf"),
        pytest.param("a.pdf", lambda: b"<html>Please log in</html>", "damaged PDF", id="not-a-pdf"),
        pytest.param("a.pdf", lambda: text_pdf(""), "no text and no picture", id="blank"),
        pytest.param("a.pdf", lambda: text_pdf(*[""] * 1001), "1,001 pages", id="too-many-pages"),
        pytest.param("a.docx", lambda: docx("Total")[:200], "damaged Word file", id="cut-docx"),
        pytest.param("a.docx", lambda: b"\xd0\xcf\x11\xe0" + bytes(99), "is encrypted", id="encrypted-docx"),
        pytest.param("a.png", lambda: picture()[:200], "damaged image", id="cut-image"),
        pytest.param("a.txt", lambda: b"", "is empty", id="empty"),
        pytest.param("a.txt", lambda: "Zoë".encode("cp1252"), "--encoding", id="not-utf-8"),
        pytest.param("a.txt", lambda: b"a" * 5_000_001, "5 MB of text", id="too-much-text"),
        pytest.param("a.zip", lambda: b"PK", "Convert it", id="unknown-kind"),
    ],
)
def test_an_unreadable_file_says_why(name, make, cause):
    with pytest.raises(UnreadableFileError, match=cause):
        pages_of(name, make())
