"""Prints the Unicode tables that name.c includes, from Python's own character database.

The file helper may link only libc, which cannot normalize text."""

import sys
import unicodedata

# Hangul syllables are left out, because name.c decomposes them by arithmetic.
HANGUL = range(0xAC00, 0xD7A4)


def main() -> None:
    print("static const struct character characters[] = {")
    for code in range(0x80, sys.maxunicode + 1):
        character = chr(code)
        order = unicodedata.combining(character)
        if code not in HANGUL and (order or not unicodedata.is_normalized("NFD", character)):
            parts = ", ".join(hex(ord(part)) for part in unicodedata.normalize("NFD", character))
            print(f"    {{{code:#x}, {order}, {{{parts}}}}},")
    print("};")


main()
