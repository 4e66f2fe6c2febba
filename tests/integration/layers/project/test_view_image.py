"""view_image, and read_file of what is not text."""

import base64
import random
import struct
import zlib

from support.project import locked


def png(padding=0):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 3, 2, 8, 0, 0, 0, 0))
    noise = chunk(b"noIs", random.Random(1).randbytes(padding))
    return b"\x89PNG\r\n\x1a\n" + header + noise + chunk(b"IDAT", zlib.compress(bytes(8))) + chunk(b"IEND", b"")


# The last three are headers alone. Each is 3 by 2 pixels.
IMAGES = {
    "image/png": png(5 * 1024 * 1024 - len(png())),
    "image/jpeg": b"\xff\xd8\xff\xe0\0\4ab\xff\xc4\0\2\xff\xc2\0\x0b\x08\0\2\0\3\1\1\x11\0\xff\xd9",
    "image/gif": b"GIF89a\3\0\2\0\0\0\0;",
    "image/webp": b"RIFF\x12\0\0\0WEBPVP8L\5\0\0\0\x2f\2\x40\0\0\0",
}


def view(server, path):
    result = server.request("tools/call", {"name": "view_image", "arguments": {"path": path}})["result"]
    assert "structuredContent" not in result
    return result


def test_each_format_comes_back_as_one_image_and_a_line(machine):
    server = locked(machine)
    for media_type, data in IMAGES.items():
        (machine.root / "misnamed.txt").write_bytes(data)
        image, line = view(server, "misnamed.txt")["content"]
        assert (image["type"], image["mimeType"], base64.b64decode(image["data"])) == ("image", media_type, data)
        assert "3 x 2 pixels" in line["text"] and line["text"].count("\n") == 1


def test_what_is_no_image_is_an_error(machine):
    files = {"text.png": b"<svg/>", "empty.png": b"", "cut.png": png()[:12], "big.png": IMAGES["image/png"] + b"x", "a.key": png()}
    for name, data in files.items():
        (machine.root / name).write_bytes(data)
    server = locked(machine)
    statuses = ["not_image"] * 3 + ["file_too_large", "path_refused", "not_found", "path_refused", "invalid_arguments"]
    for path, status in zip([*files, "missing.png", "../x.png", ""], statuses, strict=True):
        result = view(server, path)
        assert result["isError"] and [block["text"].split(":")[0] for block in result["content"]] == [status]


def test_an_image_that_was_cut_short_is_an_error(machine):
    server = locked(machine)
    thumbnail = IMAGES["image/jpeg"].replace(b"ab", b"\xff\xd9")
    for data in *{**IMAGES, "image/png": png()}.values(), thumbnail:
        (machine.root / "cut").write_bytes(data[:-1])
        (machine.root / "padded").write_bytes(data + b"\0\n")
        assert "cut short" in view(server, "cut")["content"][0]["text"]
        assert view(server, "padded")["content"][0]["type"] == "image"


def test_read_file_of_a_binary_points_to_view_image(machine):
    (machine.root / "shot.png").write_bytes(png(14000))
    (machine.root / "blob").write_bytes(random.Random(2).randbytes(500))
    server = locked(machine)
    shot = server.read("shot.png")
    assert "view_image" in shot["notes"][0] and len(shot.text) < 4000
    assert "view_image" in server.read("blob").text and server.read("shot.png", maximum_bytes=50000)["eof"]
    plain = machine.ready().read("shot.png")
    assert "view_image" not in plain.text
