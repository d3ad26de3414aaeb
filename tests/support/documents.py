"""Small documents of each kind, made for the tests."""

from io import BytesIO
from zipfile import ZipFile

import pypdfium2 as pdfium
from PIL import Image, ImageDraw


def pdf(*pages, fields=()):
    """Each page is a list of (x, y, text), with y from the top, or of PDF's own drawing commands.

    `fields` are a form's, on the first page.
    """

    def command(x, y, text):
        return f"BT /F 10 Tf {x} {842 - y} Td ({text}) Tj ET"

    objects = {3: "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>"}
    widgets = []
    for x, y, value in fields:
        number = 3 + len(objects)
        objects[number] = (
            f"<< /Type /Annot /Subtype /Widget /FT /Tx /T (field{number}) /V ({value}) /DA (/F 10 Tf) "
            f"/Rect [{x} {840 - y} {x + 100} {852 - y}] >>"
        )
        widgets.append(f"{number} 0 R")
    kids = []
    for page in pages:
        drawn = "\n".join(each if isinstance(each, str) else command(*each) for each in page)
        objects[number := 3 + len(objects)] = f"<< /Length {len(drawn)} >>\nstream\n{drawn}\nendstream"
        objects[number + 1] = (
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents {number} 0 R "
            f"/Resources << /Font << /F 3 0 R >> >> /Annots [{'' if kids else ' '.join(widgets)}] >>"
        )
        kids.append(f"{number + 1} 0 R")
    form = f"/AcroForm << /Fields [{' '.join(widgets)}] >>" if widgets else ""
    objects[1] = f"<< /Type /Catalog /Pages 2 0 R {form} >>"
    objects[2] = f"<< /Type /Pages /Count {len(kids)} /Kids [{' '.join(kids)}] >>"
    text, places = "%PDF-1.4\n", []
    for number in sorted(objects):
        places.append(f"{len(text):010} 00000 n \n")
        text += f"{number} 0 obj\n{objects[number]}\nendobj\n"
    size = len(objects) + 1
    table = f"xref\n0 {size}\n0000000000 65535 f \n{''.join(places)}"
    return f"{text}{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(text)}\n%%EOF".encode()


def text_pdf(*pages):
    """Each page is a text."""
    return pdf(*([(50, 50 + 14 * n, line) for n, line in enumerate(page.splitlines())] for page in pages))


def encrypted_pdf():
    lock = (
        f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >> /ID [<01> <01>]"
    )
    return text_pdf("Secret").replace(b"/Root", f"{lock} /Root".encode())


def picture(text="Total 12.50", kind="PNG", **options):
    image = Image.new("RGB", (300, 200), "white")
    ImageDraw.Draw(image).text((20, 20), text, fill="black")
    image.save(buffer := BytesIO(), kind, **options)
    return buffer.getvalue()


def joined_pdf(*documents):
    joined = pdfium.PdfDocument.new()
    for each in documents:
        joined.import_pages(pdfium.PdfDocument(each))
    joined.save(buffer := BytesIO())
    return buffer.getvalue()


def docx(*paragraphs, table=(), header="", xml="", **parts):
    def paragraph(text):
        return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"

    def row(cells):
        return "<w:tr>" + "".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in cells) + "</w:tr>"

    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    body = xml + "".join(map(paragraph, paragraphs)) + f"<w:tbl>{''.join(map(row, table))}</w:tbl>"
    with ZipFile(buffer := BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", f"<w:document {space}><w:body>{body}</w:body></w:document>")
        archive.writestr("word/header1.xml", f"<w:hdr {space}>{paragraph(header)}</w:hdr>")
        for name, content in parts.items():
            archive.writestr(f"word/{name}.xml", f"<w:{name} {space}>{content}</w:{name}>")
    return buffer.getvalue()
